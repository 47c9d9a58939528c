"""Tables across runs: laws by surface and release, changes between releases, and behaviours."""

from collections.abc import Iterator
from itertools import pairwise

from packaging.version import InvalidVersion, Version

from pixelproof.model.forms import FORMS
from pixelproof.model.laws import LAWS
from pixelproof.model.result import Result, Run, SurfaceCounts, is_audit
from pixelproof.reporting.text import groups, title

Table = list[list[str]]  # the first row is the header
_EVERY_SURFACE = set(LAWS) - {"tokens", "limits", "rollout"}  # the laws that need no processor
POLICIES = ("alpha", "exif", "16-bit")


def release_order(run: Run) -> tuple[str, str, Version]:
    try:
        return run.target, run.platform, Version(run.version)
    except InvalidVersion:
        return run.target, run.platform, Version("9999")


def law_table(run: Run) -> Table:
    rows = [
        [each.name, *(_cell(run, each, law) for law in LAWS), f"{each.rows:,}", f"{each.images:,}"]
        for each in run.surfaces
    ]
    return [["surface", *LAWS, "rows", "images"], *rows]


def _cell(run: Run, counts: SurfaceCounts, law: str) -> str:
    statuses = {f.status for f in run.findings if (f.surface, f.law) == (counts.name, law)}
    for status in ("new", "known"):
        if status in statuses:
            return status
    if not counts.images:
        return "-"
    if not counts.checks:  # a Result of the first release, which counted only each law's search
        return "pass" if counts.laws.get(law) else "-"
    return f"pass ({counts.checks[law]:,})" if counts.checks.get(law) else "-"


def changes(result: Result) -> Iterator[str]:
    """Say what was fixed or broke from each release to the next, where both looked."""
    whole = [run for run in result.runs if run.complete and not run.errors and not is_audit(run)]
    for old, new in pairwise(sorted(whole, key=release_order)):
        if (old.target, old.platform) == (new.target, new.platform):
            step = f"{old.target} {old.version} to {new.version} on {new.platform}"
            for word, causes in (
                ("fixed", _gone(old, new)),
                ("broke", _gone(new, old)),
            ):
                if causes:
                    yield f"{step}: {word} {', '.join(causes)}"


def _gone(one: Run, other: Run) -> list[str]:
    """List the causes of `one` that `other` looked for and did not find."""
    searched = {each.name for each in other.surfaces if _EVERY_SURFACE.issubset(each.laws)}
    shown = {group.heading for group in groups(other)}
    return [
        group.heading
        for group in groups(one)
        if group.heading in other.cleared
        or (
            group.status == "new"
            and group.heading not in shown
            and any(finding.surface in searched for finding in group.findings)
        )
    ]


def behaviour_table(result: Result) -> Table:
    """Tabulate what each surface does with the same picture. It is empty if no run looked."""
    seen = [(run, each) for run in result.runs for each in run.surfaces if each.behaviours]
    forms = [form for form in FORMS if any(f"form/{form}" in each.behaviours for _, each in seen)]
    alike: dict[tuple[str, ...], list[str]] = {}
    for run, each in seen:
        policies = (_policy(each, topic) for topic in POLICIES)
        loads = (", ".join(each.behaviours.get(f"form/{form}", ["-"])) for form in forms)
        alike.setdefault((title(run), *policies, *loads), []).append(each.name)
    rows = [[release, ", ".join(names), *cells] for (release, *cells), names in alike.items()]
    return [["release", "surfaces", *POLICIES, *forms], *rows] if rows else []


def _policy(counts: SurfaceCounts, topic: str) -> str:
    families: dict[str, list[str]] = {}
    for key, policies in counts.behaviours.items():
        for policy in policies if key.startswith(f"{topic}/") else ():
            families.setdefault(policy, []).append(key.partition("/")[2])
    usual, *rest = sorted(families, key=lambda policy: -len(families[policy])) or ["-"]
    return "; ".join([usual, *(f"{policy} as {', '.join(families[policy])}" for policy in rest)])
