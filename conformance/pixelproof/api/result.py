"""The Result: one document that contains all that any report shows."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import reduce
from itertools import product
from typing import Literal, TypeVar

from msgspec import field
from msgspec.structs import replace

from pixelproof.api.audit_result import Audit, DataFile, add_audits, is_same_file
from pixelproof.api.record import Record
from pixelproof.api.scenario import Scenario
from pixelproof.api.scenario_parts import pictures

Status = Literal["new", "inherited", "known", "advisory"]
T = TypeVar("T")
HARMS = {  # worst first
    "wrong-data": "silently wrong data",
    "lost-rows": "lost rows",
    "loud-stop": "crash",
}
INPUTS = ("any", "ordinary", "unusual")  # that show a defect; the most jobs first
MET_BY = {  # the most users first
    "default": "a default job",
    "setting": "a job with",
    "platform": "a job on",
    "caller": "only a direct caller",
}


class Pictures(Record, frozen=True):
    """Base64 PNGs, or empty where there is nothing to show."""

    expected: str = ""
    actual: str = ""
    difference: str = ""


class Finding(Record, frozen=True):
    """One cause on one surface: its smallest example, and how often it was seen."""

    surface: str
    kind: str
    status: Status
    known_id: str | None = None
    message: str = ""
    law: str = "rows"
    cause: str = ""
    row: int | None = None
    file: str = ""  # the data file, in an audit
    reference: str = ""
    expected: str = ""
    actual: str = ""
    reason: str = ""  # why it is only advisory; in an audit, why it happens
    advice: str = ""
    output: str = ""
    traits: str = ""
    count: int = 1
    scenario: Scenario | None = None
    pictures: Pictures = Pictures()
    replay: str = ""
    exception: str = ""  # the type of the exception behind it, if there is one
    length_limit: int | None = None  # in tokens, if it was found under one
    raised_in: str = ""  # the file and line, if a library raised it and not the framework
    doubt: str = ""  # why --base cannot tell whether the change brings it

    @property
    def library(self) -> str:
        return self.raised_in.partition("/")[0]


class SurfaceCounts(Record, frozen=True):
    name: str
    api: str = ""
    layer: str = ""
    rows: int = 0
    images: int = 0
    laws: dict[str, int] = field(default_factory=dict)  # rows judged in each law's own search
    not_applicable: dict[str, int] = field(default_factory=dict)  # rows, by reason
    behaviours: dict[str, list[str]] = field(default_factory=dict)  # such as alpha: on white
    checks: dict[str, int] = field(default_factory=dict)  # how often the judge applied each law
    install: list[str] = field(default_factory=list)  # what it lacks, if it was not run for that
    left_out: str = ""  # why it was not run, if that is accepted
    inapplicable: str = ""  # why it does not apply to this platform or these libraries
    not_run: str = ""  # why it, or some of its rows, did not run and should have
    stopped: list[str] = field(default_factory=list)  # jobs that a known defect ends unchecked
    control: Literal["", "passed", "known", "new"] = ""  # how one plain image fared
    tests: list[str] = field(default_factory=list)


class DefectNote(Record, frozen=True):
    """What the catalogue says of a known defect."""

    explanation: str
    cause: str = ""
    workaround: str = ""
    link: str = ""
    owner: str = ""
    harm: str = ""
    inputs: str = ""
    repro: str = ""  # the command that prints its regression test, if it has one
    met_by: str = ""  # a key of MET_BY
    setting: str = ""  # that it needs, or its platform
    trigger: str = ""  # the input that it takes


class Seconds(Record, frozen=True):
    total: float = 0.0
    importing: float = field(default=0.0, name="import")
    framework: float = 0.0


class Run(Record, frozen=True):
    """What was found on one release of one target."""

    target: str
    version: str = ""
    path: str = ""
    platform: str = ""
    python: str = ""
    profile: str = ""
    seeds: list[int] = field(default_factory=list)
    strict: bool = False
    images_checked: int = 0
    complete: bool = True
    errors: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)  # known defects whose witness now passes
    stale: list[str] = field(default_factory=list)  # those among them that fail the run
    cleared: list[str] = field(default_factory=list)  # whose witness passes, listed here or not
    masked: list[str] = field(default_factory=list)  # whose witness fails for another reason
    seconds: Seconds = Seconds()
    surfaces: list[SurfaceCounts] = field(default_factory=list)
    defects: dict[str, DefectNote] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    audit: Audit | None = None
    checkout: bool = False  # anything but an installed release
    commit: str = ""
    dirty: bool = False
    checksum: str = ""  # of the framework's source
    libraries: dict[str, str] = field(default_factory=dict)  # the versions on the image path
    replayed: dict[str, bool] = field(default_factory=dict)  # whether each named case passed
    retired: dict[str, str] = field(default_factory=dict)  # the successor of each retired surface
    base: str = ""  # the commit that --base named
    overrides: list[str] = field(default_factory=list)  # that --set gave to every job


class Result(Record, frozen=True):
    runs: list[Run]


def who_meets(note: DefectNote) -> str:
    """Say which jobs meet a defect, such as `every job with Qwen3.5`."""
    who = f"{MET_BY.get(note.met_by, '')} {note.setting}".strip()
    if note.met_by == "default" and note.inputs == "any":
        return "every job"
    if note.met_by in ("setting", "platform") and note.inputs == "any":
        return who.replace("a job", "every job", 1)
    if not note.trigger:
        return who
    if note.met_by == "caller":
        return f"{who}, with {note.trigger}"
    return f"{note.trigger}, in {who}" if note.setting else note.trigger


def is_audit(run: Run) -> bool:
    return run.profile == "audit"


def install_command(requirements: Iterable[str]) -> str:
    """Return the line that installs what a surface lacks, in quotes that every shell takes."""
    words = (
        f'"{requirement}"' if re.search("[<>]", requirement) else requirement
        for requirement in sorted(set(requirements))
    )
    return f"pip install {' '.join(words)}"


def fails(finding: Finding, strict: bool) -> bool:
    return finding.status == "new" or (strict and finding.status == "known")


def exit_code(result: Result) -> int:
    if any(run.errors or not run.complete for run in result.runs):
        return 2
    failed = any(fails(finding, run.strict) for run in result.runs for finding in run.findings)
    return 1 if failed or any(run.stale for run in result.runs) else 0


def compared_no_image(counts: SurfaceCounts) -> bool:
    """Whether a surface was called, and gave not even a plain image back."""
    return counts.rows > 0 and counts.images == 0 and counts.control != "passed"


def failed_controls(run: Run) -> list[str]:
    """Name the surfaces on which one plain image fails, and no known defect says why."""
    return [counts.name for counts in run.surfaces if counts.control == "new"]


def names_by_reason(reasons: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Group pairs of a surface's name and a reason. An empty reason is none."""
    names: dict[str, list[str]] = {}
    for name, reason in reasons:
        if reason:
            names.setdefault(reason, []).append(name)
    return names


def merge(runs: Iterable[Run]) -> list[Run]:
    """Add up the runs of the same code on the same platform, such as those of several seeds.

    Audits are added up only if they read different files.
    """
    merged: list[Run] = []
    for run in runs:
        alike = (at for at, earlier in enumerate(merged) if _code_of(earlier) == _code_of(run))
        at = next((at for at in alike if not shared_files(merged[at], run)), None)
        if at is None:
            merged.append(run)
        else:
            merged[at] = add_runs(merged[at], run)
    return merged


def shared_files(one: Run, two: Run) -> list[tuple[DataFile, DataFile]]:
    """Pair the files that both audits read."""
    return [pair for pair in product(_files_of(one), _files_of(two)) if is_same_file(*pair)]


def _files_of(run: Run) -> list[DataFile]:
    if run.audit:
        return [file for job in run.audit.jobs for file in job.files]
    # The earliest audits name their files only in their findings.
    return [DataFile(name, 0) for name in sorted({f.file for f in run.findings if f.file})]


def _code_of(run: Run) -> Hashable:
    if is_audit(run):  # its files may have been shared out among unlike machines
        return run.target, run.version, run.platform, run.checksum
    # Format 1 began without checksums. There, only the path tells a checkout from a release.
    is_installed = re.search("(site|dist)-packages", run.path)
    source = run.checksum or ("" if is_installed else run.path)
    beside = frozenset(run.libraries.items()), tuple(run.overrides)
    return run.target, run.version, run.platform, run.commit, run.dirty, source, beside


def merge_findings(findings: Iterable[Finding]) -> list[Finding]:
    return _fold(findings, _identity, _add_findings)


def _fold(items: Iterable[T], key: Callable[[T], Hashable], add: Callable[[T, T], T]) -> list[T]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return [reduce(add, group) for group in groups.values()]


def _identity(finding: Finding) -> Hashable:
    why = finding.known_id or finding.reason or (finding.cause, finding.traits, finding.doubt)
    return (
        finding.surface,
        finding.kind,
        finding.status,
        why,
        finding.file and finding.row,
        finding.file,
    )


def _size_as_example(finding: Finding) -> tuple[int, int, str]:
    rows = finding.scenario.rows if finding.scenario else ()
    images = list(pictures(finding.scenario)) if finding.scenario else []
    return not finding.replay, len(rows) + len(images), finding.message


def _add_findings(one: Finding, two: Finding) -> Finding:
    return replace(min(one, two, key=_size_as_example), count=one.count + two.count)


def _sum(one: dict[str, int], two: dict[str, int]) -> dict[str, int]:
    return dict(sorted((Counter(one) + Counter(two)).items()))


def _add_counts(one: SurfaceCounts, two: SurfaceCounts) -> SurfaceCounts:
    topics = sorted({*one.behaviours, *two.behaviours})
    return replace(
        one,
        rows=one.rows + two.rows,
        images=one.images + two.images,
        laws=_sum(one.laws, two.laws),
        checks=_sum(one.checks, two.checks),
        install=sorted({*one.install, *two.install}),
        left_out=one.left_out or two.left_out,
        inapplicable=one.inapplicable or two.inapplicable,
        not_run=one.not_run or two.not_run,
        stopped=sorted({*one.stopped, *two.stopped}),
        control=one.control or two.control,
        tests=sorted({*one.tests, *two.tests}),
        not_applicable=_sum(one.not_applicable, two.not_applicable),
        behaviours={
            topic: sorted({*one.behaviours.get(topic, ()), *two.behaviours.get(topic, ())})
            for topic in topics
        },
    )


def add_runs(one: Run, two: Run) -> Run:
    """Add up two shares of work on the same code."""
    findings = merge_findings([*one.findings, *two.findings])
    still_seen = {finding.known_id for finding in findings}
    masked = {*one.masked, *two.masked} - still_seen
    cases = sorted({*one.replayed, *two.replayed})
    return replace(
        one if one.path or not two.path else two,  # a test that failed early knows no version
        profile="+".join(sorted({*one.profile.split("+"), *two.profile.split("+")} - {""})),
        seeds=sorted({*one.seeds, *two.seeds}),
        strict=one.strict or two.strict,
        images_checked=one.images_checked + two.images_checked,
        complete=one.complete and two.complete,
        errors=list(dict.fromkeys([*one.errors, *two.errors])),
        fixed=sorted({*one.fixed, *two.fixed} - still_seen - masked),
        stale=sorted({*one.stale, *two.stale} - still_seen - masked),
        cleared=sorted({*one.cleared, *two.cleared} - still_seen - masked),
        masked=sorted(masked),
        replayed={case: all(run.replayed.get(case, True) for run in (one, two)) for case in cases},
        seconds=Seconds(
            total=one.seconds.total + two.seconds.total,
            importing=one.seconds.importing + two.seconds.importing,
            framework=one.seconds.framework + two.seconds.framework,
        ),
        surfaces=_fold([*one.surfaces, *two.surfaces], lambda counts: counts.name, _add_counts),
        defects=one.defects | two.defects,
        findings=findings,
        audit=add_audits(one.audit, two.audit),
    )
