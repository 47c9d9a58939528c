"""A script for an upstream bug report: the target's own calls, cut loose from pixelproof."""

import re
import textwrap
from functools import partial
from pathlib import Path
from typing import get_args

from pixelproof.catalogue.cases import Case, select_cases
from pixelproof.engine.plan import catalogue_of, with_built_in
from pixelproof.engine.settings import DEFAULT_SAVE, Settings, replay_command
from pixelproof.model.errors import UsageError
from pixelproof.model.scenario import LimitTrial, Scenario, pictures
from pixelproof.model.surface import Surface
from pixelproof.model.versions import installed_version, within
from pixelproof.processors.base import Processor
from pixelproof.reporting.text import one_line
from pixelproof.repro.script import Script
from pixelproof.staging.applicability import restrict_to_surface
from pixelproof.targets import load_target


def script_for(name: str, specs: list[str], known: str | None, surface_name: str | None) -> str:
    saved = Path(DEFAULT_SAVE, f"{name}.toml")
    targets = [load_target(spec) for spec in specs]
    wanted = str(saved) if saved.is_file() else name
    found = select_cases([wanted], catalogue_of(targets, known), with_built_in(targets))
    if len(found) > 1:
        raise UsageError(f"{name}: holds {len(found)} cases; name one of them")
    case = found[0].case
    if not (specs or case.target):
        raise UsageError(f"{name}: this case is for any target; choose one with --target")
    target = load_target(specs[0] if specs else case.target)
    version = installed_version(target.distribution or target.name) or "newest"
    names = [surface_name] if surface_name else case.surfaces if case.target == target.name else ()
    surfaces = [each for each in target.surfaces if each.name in names or not names]
    reasons: list[str] = []
    for surface in sorted(surfaces, key=lambda each: not within(version, each.versions)):
        ids = list(range(len(case.scenario.rows)))
        layout, aside = restrict_to_surface(case.scenario, ids, surface, version, (Path.cwd(),))
        if layout and not _fits_a_script(case.scenario):
            replay = replay_command(
                name, specs[0] if specs else case.target, Settings(known=known), "--strict"
            )
            raise UsageError(f"{name}: no script can stage such a case; run `{replay}`")
        if layout:
            script = Script(case.scenario, surface, version)
            return _heading(case, surface) + script.text(_connect(script, surface))
        reasons += aside
    why = "; ".join(dict.fromkeys(reasons)) or f"{target.name} has no surface {', '.join(names)}"
    raise UsageError(f"{name}: applies to no surface here: {why}")


def _fits_a_script(scenario: Scenario) -> bool:
    """Whether it does without tools, agents, shared or linked files, and length limits."""
    has_tools = any(each.role == "tool" for row in scenario.rows for each in row.messages)
    has_agents = any(row.history or row.ending != "answered" for row in scenario.rows)
    has_files = any(p.overwrites or p.same or p.via != "direct" for p in pictures(scenario))
    is_stateful = scenario.again in ("rewritten", *get_args(LimitTrial))
    return not (has_tools or has_agents or has_files or is_stateful)


def _connect(script: Script, surface: Surface) -> str:
    """Return the expression that connects to the surface."""
    connect = surface.connect if isinstance(surface.connect, partial) else partial(surface.connect)
    if not re.fullmatch(r"\w+", getattr(connect.func, "__qualname__", "")):
        raise UsageError(
            f"{surface.name}: `connect` must be a module's function, or a partial of one"
        )
    for argument in connect.args:
        if isinstance(argument, Processor):
            script.source.add(type(argument))
    arguments = [*map(repr, connect.args), *(f"{k}={v!r}" for k, v in connect.keywords.items())]
    return f"{script.source.add(connect.func)}({', '.join(arguments)})"


def _heading(case: Case, surface: Surface) -> str:
    paragraphs = [f"{case.id}: {case.description}", f"Calls {surface.api}."]
    lines = [line for each in paragraphs for line in textwrap.wrap(one_line(each), 96)]
    # Ours go first: on its first two lines, Python takes "encoding:" for a declaration.
    lines[:0] = ["This script fails while the defect is there.", ""]
    return (
        "".join(f"# {line}".strip() + "\n" for line in lines)
        .encode("ascii", "backslashreplace")
        .decode()
    )
