"""What changed from one run to the next: what was fixed, what broke, what behaves differently."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace
from packaging.version import Version

from pixelproof.api.kinds import LAWS
from pixelproof.api.result import Finding, Result, Run, compared_no_image, is_audit
from pixelproof.reports.groups import CauseGroup, example_of, groups
from pixelproof.reports.text import titles

Word = Literal["broke", "fixed", "changed"]
_EVERY_SURFACE = set(LAWS) - {"tokens", "limits", "rollout"}  # the laws that need no processor


@dataclass(frozen=True)
class Change:
    word: Word
    what: str
    example: str


@dataclass(frozen=True)
class Comparison:
    """The changes between two runs of one target on one platform, or two audits of one file."""

    heading: str
    changes: list[Change]


def release_order(run: Run) -> tuple[str, str, Version, bool]:
    """Sort by version, with a release before the checkouts that still have its number."""
    try:
        version = Version(run.version)
    except ValueError:
        version = Version("9999")
    return run.target, run.platform, version, run.checkout


def comparisons(result: Result) -> list[Comparison]:
    """Compare each run of the suite with the next one of its target and platform."""
    return compare(result, _are_comparable, _changes)


def compare(
    result: Result,
    are_comparable: Callable[[Run, Run], bool],
    changes: Callable[[Run, Run], list[Change]],
) -> list[Comparison]:
    """Compare each run with the last one before it. Runs that sort alike stay in their order."""
    named = zip(result.runs, titles(result.runs), strict=True)
    ordered = sorted(named, key=lambda pair: release_order(pair[0]))
    found = []
    for at, (new, after) in enumerate(ordered):
        earlier = [pair for pair in ordered[:at] if are_comparable(pair[0], new)]
        for old, before in earlier[-1:]:
            heading = f"From {before} to {after}{_other_libraries(old, new)}"
            found.append(Comparison(heading, changes(old, new)))
    return found


def _are_comparable(old: Run, new: Run) -> bool:
    if is_audit(old) or is_audit(new) or not (old.surfaces and new.surfaces):
        return False
    return (old.target, old.platform) == (new.target, new.platform)


def _other_libraries(old: Run, new: Run) -> str:
    others = [
        f"{name} {old.libraries[name]} to {version}"
        for name, version in new.libraries.items()
        if old.libraries.get(name, version) != version
    ]
    return f" ({', '.join(others)})" if others else ""


def _with_current_names(run: Run, retired: dict[str, str]) -> Run:
    """Move the findings of retired surfaces to the surfaces that took their place."""
    moved = (replace(f, surface=retired.get(f.surface, f.surface)) for f in run.findings)
    return replace(run, findings=list(moved))


def _changes(old: Run, new: Run) -> list[Change]:
    old, new = _with_current_names(old, new.retired), _with_current_names(new, old.retired)
    return [
        *(_change("broke", group, "now") for group in _gone(new, old)),
        *(_change("fixed", group, "before") for group in _gone(old, new)),
        *_advisory_changes(old, new),
        *_behaviour_changes(old, new),
    ]


def _change(word: Literal["broke", "fixed"], group: CauseGroup, when: str) -> Change:
    return Change(word, group.heading, f"{when}: {example_of(group.findings[0])}")


def _gone(one: Run, other: Run) -> Iterator[CauseGroup]:
    """Yield the causes of `one` that `other` looked for and did not find."""
    for group in groups(one):
        if group.status == "advisory" or group.heading in other.masked:
            continue
        is_seen = any(_is_seen(finding, one, other) for finding in group.findings)
        looked = any(
            _looked(other, like=one, surface=finding.surface) for finding in group.findings
        )
        if group.heading in other.cleared or (looked and not is_seen):
            yield group


def _is_seen(finding: Finding, one: Run, other: Run) -> bool:
    """Whether `other` has the finding: under its id, or a similar one under no id or another."""
    shared = {finding.known_id for finding in one.findings if finding.known_id}
    for own in other.findings:
        if finding.known_id and own.known_id == finding.known_id:
            return True
        is_free = own.status != "advisory" and own.known_id not in shared
        is_alike = (own.surface, own.kind) == (finding.surface, finding.kind)
        # A crash's cause names a function, which a refactor may rename.
        is_alike &= (own.exception or own.cause) == (finding.exception or finding.cause)
        has_traits = own.traits == finding.traits or "known" in (own.status, finding.status)
        if is_free and is_alike and has_traits:
            return True
    return False


def _looked(run: Run, *, like: Run, surface: str) -> bool:
    """Whether a run tried on the surface all that another did."""
    own, others = ({counts.name: counts for counts in side.surfaces} for side in (run, like))
    if surface not in own or surface not in others or not run.complete:
        return False
    if own[surface].control == "new" or compared_no_image(own[surface]):
        return False
    if "deep" in like.profile and (run.profile, run.seeds) != (like.profile, like.seeds):
        return False
    if not (own[surface].tests and others[surface].tests):  # the first release recorded none
        return _EVERY_SURFACE.issubset(own[surface].laws)
    # Witnesses come and go with the known-defect file.
    tests = {test for test in others[surface].tests if not test.startswith("witness ")}
    return bool(tests) and tests.issubset(own[surface].tests)


def _advisory_changes(old: Run, new: Run) -> Iterator[Change]:
    """Yield a change for each kind of unclaimed input that has started or stopped failing."""
    for one, other, how, when in ((new, old, "now", "now"), (old, new, "no longer", "before")):
        seen = {(finding.surface, finding.reason, finding.kind) for finding in other.findings}
        differing = {
            (finding.reason, finding.kind): finding
            for finding in reversed(one.findings)
            if finding.status == "advisory"
            and (finding.surface, finding.reason, finding.kind) not in seen
            and _looked(other, like=one, surface=finding.surface)
        }
        for (reason, kind), finding in sorted(differing.items()):
            what = f"advisory, {how} {kind}: {reason}"
            yield Change("changed", what, f"{when}: {example_of(finding)}")


def _behaviour_changes(old: Run, new: Run) -> Iterator[Change]:
    """Yield a change for each policy that differs, such as what becomes of transparency."""
    before = {counts.name: counts.behaviours for counts in old.surfaces}
    places: dict[tuple[str, str, str], list[tuple[str, str]]] = {}
    for counts in new.surfaces:
        for key, now in counts.behaviours.items():
            topic, _, form = key.partition("/")
            then = before.get(counts.name, {}).get(key, now)
            if then != now:
                change = topic, " or ".join(then), " or ".join(now)
                places.setdefault(change, []).append((counts.name, form))
    for (topic, then_words, now_words), found in places.items():
        surfaces, forms = (", ".join(dict.fromkeys(part)) for part in zip(*found, strict=True))
        what = f"{topic}: {then_words} before, {now_words} now"
        yield Change("changed", what, f"on {surfaces}, given as {forms}")
