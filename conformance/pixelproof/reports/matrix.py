"""The wide tables: laws by surface, and what each surface does with the same image."""

from pixelproof.api.forms import FORMS
from pixelproof.api.kinds import LAWS
from pixelproof.api.result import Result, Run, SurfaceCounts
from pixelproof.reports.text import titles

Cells = list[list[str]]  # the first row is the header
POLICIES = ("alpha", "exif", "16-bit")


def law_table(run: Run) -> Cells:
    rows = [
        [
            counts.name,
            *(_cell(run, counts, law) for law in LAWS),
            f"{counts.rows:,}",
            f"{counts.images:,}",
        ]
        for counts in run.surfaces
    ]
    return [["surface", *LAWS, "rows", "images"], *rows]


def _cell(run: Run, counts: SurfaceCounts, law: str) -> str:
    statuses = {f.status for f in run.findings if (f.surface, f.law) == (counts.name, law)}
    for status in ("new", "inherited", "known"):
        if status in statuses:
            return status
    if not counts.images:
        return "-"
    if not counts.checks:  # a Result of the first release, which counted only each law's search
        return "pass" if counts.laws.get(law) else "-"
    return f"pass ({counts.checks[law]:,})" if counts.checks.get(law) else "-"


def behaviour_table(result: Result) -> Cells:
    """Tabulate what each surface does with the same image. It is empty if no run looked."""
    named = zip(titles(result.runs), result.runs, strict=True)
    seen = [(name, counts) for name, run in named for counts in run.surfaces if counts.behaviours]
    forms = [
        form for form in FORMS if any(f"form/{form}" in counts.behaviours for _, counts in seen)
    ]
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, own in seen:
        policies = (_policy(own, topic) for topic in POLICIES)
        loads = (", ".join(own.behaviours.get(f"form/{form}", ["-"])) for form in forms)
        alike.setdefault((name, *policies, *loads), []).append(own.name)
    rows = [[release, ", ".join(names), *cells] for (release, *cells), names in alike.items()]
    return [["release", "surfaces", *POLICIES, *forms], *rows] if rows else []


def _policy(counts: SurfaceCounts, topic: str) -> str:
    families: dict[str, list[str]] = {}
    for key, policies in counts.behaviours.items():
        for policy in policies if key.startswith(f"{topic}/") else ():
            families.setdefault(policy, []).append(key.partition("/")[2])
    usual, *rest = sorted(families, key=lambda policy: -len(families[policy])) or ["-"]
    return "; ".join([usual, *(f"{policy} as {', '.join(families[policy])}" for policy in rest)])
