"""The Result as one self-contained HTML page. The markup is in page.html."""

import base64
import re
import struct
from collections.abc import Callable, Iterable
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from pixelproof.api.result import Finding, Result
from pixelproof.reports.changes import comparisons
from pixelproof.reports.groups import background, facts, groups
from pixelproof.reports.matrix import behaviour_table, law_table
from pixelproof.reports.outline import NO_AUDITS, AuditParts
from pixelproof.reports.overview import libraries, notes, origin, suites, verdicts
from pixelproof.reports.ranking import COLUMNS, Ranked, sections
from pixelproof.reports.text import counted, printable, title

_WORST = 4  # causes whose images open the page


def render(result: Result, audits: AuditParts = NO_AUDITS) -> str:
    by_owner = sections(result)
    causes = [cause for section in by_owner for cause in section.causes]
    helpers = (
        *(background, counted, facts, groups, is_strip),
        *(law_table, libraries, notes, origin, title, with_code),
    )
    return filled_in(
        __package__,
        "page.html",
        helpers,
        verdicts=[*verdicts(result), *audits.verdicts],
        worst=_worst_with_images(causes),
        comparisons=[*comparisons(result), *audits.comparisons],
        runs=suites(result),
        columns=COLUMNS,
        sections=by_owner,
        causes=causes,
        audits=Markup(audits.html),
        behaviours=behaviour_table(result),
    )


def filled_in(
    package: str, template: str, helpers: Iterable[Callable[..., Any]], **values: Any
) -> str:
    """Render a template of a package. It may call the helpers, and import parts.html."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package, "."), PackageLoader(__package__, ".")]),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    functions = {helper.__name__: helper for helper in helpers}
    return environment.get_template(template, globals=functions).render(**values)


def _worst_with_images(causes: list[Ranked]) -> list[tuple[Ranked, Finding]]:
    """Pair the worst causes with a finding whose image came back wrong, if they have one."""
    pairs = []
    for cause in sorted(causes, key=lambda cause: cause.group.rank):
        for finding in cause.group.findings:
            if finding.pictures.expected and finding.pictures.actual and not is_strip(finding):
                pairs.append((cause, finding))
                break
    return pairs[:_WORST]


def with_code(text: str) -> Markup:
    """Escape the text, and set its `code` spans as such."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", escape(printable(text))))


def is_strip(finding: Finding) -> bool:
    """Whether its images are rows of frames, which read best one above the other."""
    try:  # a PNG's width and height are in its first 24 bytes
        width, height = struct.unpack(">16xII", base64.b64decode(finding.pictures.expected[:32]))
    except (ValueError, struct.error):
        return False
    return finding.kind in ("frames-changed", "timing-wrong") or width > 2 * height


def _printable(value: object) -> object:
    """Escape control characters, which HTML escaping leaves in."""
    return value if isinstance(value, Markup) else printable(str(value))
