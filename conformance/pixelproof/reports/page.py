"""The Result as one self-contained HTML page. The markup is in page.html."""

import base64
import re
import struct

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from pixelproof.api.result import Finding, Result, is_audit
from pixelproof.audit.reports import summary
from pixelproof.audit.reports.rendering import cause_table, more_rows
from pixelproof.reports.changes import steps
from pixelproof.reports.groups import background, facts, groups
from pixelproof.reports.matrix import behaviour_table, law_table
from pixelproof.reports.overview import COLUMNS, libraries, notes, origin, ranking, verdicts
from pixelproof.reports.text import counted, printable, title, titles


def render(result: Result) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    helpers = (
        *(background, counted, facts, groups, is_audit, is_strip),
        *(law_table, libraries, notes, origin, title, with_code),
        *(cause_table, more_rows, summary.settings_of, summary.token_lines),
    )
    template = environment.get_template(
        "page.html", globals={each.__name__: each for each in helpers}
    )
    return template.render(
        runs=list(zip(result.runs, titles(result.runs), verdicts(result), strict=True)),
        steps=steps(result),
        columns=COLUMNS,
        causes_of=summary.causes,
        audit_notes=summary.notes,
        row_details=summary.details,
        ranking=ranking(result),
        behaviours=behaviour_table(result),
    )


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
