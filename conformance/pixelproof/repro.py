"""What `pixelproof repro` prints: a defect's hand-written test, or one that uses the fixture."""

import re
import textwrap
from pathlib import Path

from msgspec import Struct
from msgspec.structs import fields

from pixelproof.api.errors import UsageError
from pixelproof.frameworks import load_target
from pixelproof.known.cases import Case, NamedCase, regression_test, select_cases
from pixelproof.reports.text import one_line
from pixelproof.runner.plan import catalogue_of, make_plans, with_built_in
from pixelproof.runner.settings import DEFAULT_SAVE, Settings

_WIDTH = 100
_TEST = """\
{comment}
import pytest

from pixelproof import {classes}

pytest_plugins = ["pixelproof.pytest_plugin"]
SURFACES = {surfaces}


@pytest.mark.parametrize("surface", SURFACES)
def test_{name}(pixelproof, surface):
    scenario = {scenario}
    pixelproof.check({target}, surface, scenario{known}).assert_ok(strict=True)
"""


def repro_for(name: str, specs: list[str], known: str | None, surface: str | None) -> str:
    """Return the source of a test that fails while the case shows a defect."""
    named = _find(name, specs, known)
    case = named.case
    if not (specs or case.target):
        raise UsageError(f"{name}: this case is for any target; choose one with --target")
    [plan] = make_plans(Settings(targets=(specs[0] if specs else case.target,)))
    is_catalogued = named.handle == case.id and case.target == plan.target.name
    if is_catalogued and not surface and (test := regression_test(case.id, plan.target.cases)):
        return test.read_text(encoding="utf-8-sig")
    listed = case.surfaces if case.target in ("", plan.target.name) else ()
    names = [surface] if surface else listed
    surfaces = [*map(plan.surface, names)] or plan.surfaces()
    return _test_of(case, plan.spec, [surface.name for surface in surfaces], known)


def _find(name: str, specs: list[str], known: str | None) -> NamedCase:
    saved = Path(DEFAULT_SAVE, f"{name}.toml")
    targets = [load_target(spec) for spec in specs]
    wanted = str(saved) if saved.is_file() else name
    found = select_cases([wanted], catalogue_of(targets, known), with_built_in(targets))
    if len(found) > 1:
        raise UsageError(f"{name}: contains {len(found)} cases; name one of them")
    return found[0]


def _test_of(case: Case, target: str, surfaces: list[str], known: str | None) -> str:
    # On the first two lines of a file, Python takes "coding:" for a declaration.
    about = re.sub("coding(?=[:=])", "coding ", one_line(f"{case.id}: {case.description}"))
    about = about.encode("ascii", "backslashreplace").decode().removesuffix(": ")
    return _TEST.format(
        comment=textwrap.fill(about, _WIDTH, initial_indent="# ", subsequent_indent="# "),
        classes=", ".join(sorted(_classes_in(case.scenario))),
        surfaces=_source(surfaces, "", len("SURFACES = ")),
        name=re.sub(r"\W", "_", case.id),
        scenario=_source(case.scenario, "    ", len("scenario = ")),
        target=_source(target),
        known=f", known={_source(known)}" if known else "",
    )


def _changed_fields(value: Struct) -> dict[str, object]:
    given = ((field, getattr(value, field.name)) for field in fields(value))
    return {field.name: item for field, item in given if item != field.default}


def _classes_in(value: object) -> set[str]:
    if isinstance(value, Struct):
        return {type(value).__name__} | _classes_in(tuple(_changed_fields(value).values()))
    return set().union(*map(_classes_in, value)) if isinstance(value, tuple) else set()


def _source(value: object, indent: str = "", taken: int = 0) -> str:
    """Write a value as Python, in ASCII: on one line if it fits after `taken` characters."""
    if isinstance(value, Struct):
        opening, closing = f"{type(value).__name__}(", ")"
        parts = [(f"{name}=", item) for name, item in _changed_fields(value).items()]
    elif isinstance(value, list | tuple) and all(isinstance(v, str | Struct) for v in value):
        opening, closing, parts = "[", "]", [("", item) for item in value]
    else:
        has_quotes = isinstance(value, str) and ("'" in value or '"' in value)
        return ascii(value) if has_quotes else ascii(value).replace("'", '"')
    inner = indent + "    "
    items = [label + _source(item, inner, len(label)) for label, item in parts]
    joined = ", ".join(items)
    if "\n" not in joined and len(indent + opening + joined) + taken + 2 <= _WIDTH:
        return opening + joined + closing
    if len(items) == 1 and items[0].endswith("]"):  # such as Scenario(rows=[...])
        return opening + parts[0][0] + _source(parts[0][1], indent, _WIDTH) + closing
    lines = [inner]
    for item in items:
        if lines[-1] != inner and ("\n" in lines[-1] + item or len(lines[-1] + item) >= _WIDTH):
            lines.append(inner)
        lines[-1] += f"{item}, "
    return "\n".join([opening, *map(str.rstrip, lines), indent + closing])
