"""A test for an upstream bug report: one written for the defect, or the target's own calls."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import msgspec

from pixelproof.catalogue.cases import Case, NamedCase, regression_test, select_cases
from pixelproof.engine.plan import catalogue_of, with_built_in
from pixelproof.engine.settings import DEFAULT_SAVE, Settings, replay_command
from pixelproof.model.conditions import meets
from pixelproof.model.errors import UsageError
from pixelproof.model.scenario import LimitTrial
from pixelproof.model.surface import Surface, Target
from pixelproof.model.versions import installed_version, within
from pixelproof.reporting.text import one_line
from pixelproof.repro.runtime import INSIDE
from pixelproof.repro.script import Script
from pixelproof.repro.slicing import CannotSlice
from pixelproof.staging.applicability import limits_of, restrict_to_surface
from pixelproof.staging.layout import Layout
from pixelproof.targets import load_target

# The keys of a case file that a script can stage and judge. Any other, such as `damage`, whose
# verdict depends on the framework's log, leaves only the replay.
_SCRIPTED_KEYS = {
    *("rows", "container", "data_name", "data_folder", "data_decoys", "bom", "crlf"),
    *("legacy_locale", "shards", "operations", "numbers", "again", "inline"),
    *("images", "text", "blank", "follows", "messages", "role"),
    *("name", "folder", "form", "size", "mode", "format", "orientation", "decoys"),
    *("max_pixels", "resize_to", "content", "extra"),
}
_UNSCRIPTED_VALUES = {"again": ("rewritten", *get_args(LimitTrial)), "role": ("tool",)}


def script_for(name: str, specs: list[str], known: str | None, surface_name: str | None) -> str:
    """Return a defect's regression test, or else a script that is made from the case."""
    named = _find(name, specs, known)
    case = named.case
    if not (specs or case.target):
        raise UsageError(f"{name}: this case is for any target; choose one with --target")
    spec = specs[0] if specs else case.target
    target = load_target(spec)
    is_catalogued = named.handle == case.id and case.target == target.name
    if is_catalogued and not surface_name and (test := regression_test(case.id, target.cases)):
        return test.read_text(encoding="utf-8-sig")
    try:
        if key := next(_unscripted(msgspec.to_builtins(case.scenario)), None):
            raise CannotSlice(f"it cannot stage or judge a case with `{key}`")
        return _generated(case, target, surface_name)
    except CannotSlice as error:
        replay = replay_command(named.handle, spec, Settings(known=known), "--strict")
        raise UsageError(f"{name}: there is no script, since {error}; run `{replay}`") from None


def _find(name: str, specs: list[str], known: str | None) -> NamedCase:
    saved = Path(DEFAULT_SAVE, f"{name}.toml")
    targets = [load_target(spec) for spec in specs]
    wanted = str(saved) if saved.is_file() else name
    found = select_cases([wanted], catalogue_of(targets, known), with_built_in(targets))
    if len(found) > 1:
        raise UsageError(f"{name}: holds {len(found)} cases; name one of them")
    return found[0]


def _unscripted(data: Any) -> Iterator[str]:
    """Yield each key of a case file, at any depth, that a script cannot honour."""
    if isinstance(data, dict):
        for key, value in data.items():
            if key not in _SCRIPTED_KEYS:
                yield key
            elif value in _UNSCRIPTED_VALUES.get(key, ()):
                yield f"{key} = {value}"
            yield from _unscripted(value)
    elif isinstance(data, list | tuple):
        for each in data:
            yield from _unscripted(each)


def _generated(case: Case, target: Target, chosen: str | None) -> str:
    """Make the script for the chosen surface, or for the first to which the case applies."""
    version = installed_version(target.distribution or target.name) or "newest"
    listed = case.surfaces if case.target in ("", target.name) else ()
    (surface, layout), *rest = _layouts(case, target, version, (chosen,) if chosen else listed)
    untried = [each.name for each, _ in rest if within(version, each.versions)]
    untried += [f"row {n}" for n in range(len(case.scenario.rows)) if n not in layout.ids]
    verdict = "Every row arrived, with its own pixels."
    if untried:
        verdict = f"No fault on the surface {surface.name}. Not tried: {', '.join(untried)}."
    test = "test_" + re.sub(r"\W", "_", case.id)
    script = Script(case.scenario, surface, version).text(test, verdict)
    text = _heading(case, surface, _excuses(layout, surface, version)) + script
    return text.encode("ascii", "backslashreplace").decode()  # only in literals and comments


def _layouts(
    case: Case, target: Target, version: str, names: tuple[str, ...]
) -> list[tuple[Surface, Layout]]:
    """Lay the case out on each surface that takes it, those of this release first."""
    ids, layouts = list(range(len(case.scenario.rows))), []
    reasons: list[str] = []
    names = target.current_names(names)
    surfaces = [each for each in target.surfaces if each.name in names or not names]
    for surface in sorted(surfaces, key=lambda each: not within(version, each.versions)):
        layout, aside = restrict_to_surface(case.scenario, ids, surface, version, (Path.cwd(),))
        reasons += aside
        if layout:
            layouts.append((surface, layout))
    if not layouts:
        missing = f"{target.name} has no surface {', '.join(names)}"
        why = "; ".join(dict.fromkeys(reasons)) or missing
        raise UsageError(f"{case.id}: applies to no surface here: {why}")
    return layouts


def _excuses(layout: Layout, surface: Surface, version: str) -> list[str]:
    """Return the reasons for which the suite would not count a failure of this case."""
    traits = [each for row in layout.traits for each in row]
    return [limit.reason for limit in limits_of(surface, version) if meets(traits, limit.when)]


def _heading(case: Case, surface: Surface, excuses: list[str]) -> str:
    paragraphs = [f"{case.id}: {case.description}", f"Calls {surface.api}."]
    paragraphs += [f"A failure may be no defect: {excuse}." for excuse in excuses]
    lines = [line for each in paragraphs for line in textwrap.wrap(one_line(each), 96)]
    # Ours go first: on its first two lines, Python takes "encoding:" for a declaration.
    lines[:0] = [
        "This test fails while the defect is there. Run it with python or with pytest.",
        f"The case is in run_case, at the end. With {INSIDE} it runs in the current folder.",
        "",
    ]
    return "".join(f"# {line}".strip() + "\n" for line in lines)
