"""The Result as one self-contained HTML page. The markup is in page.html."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pixelproof.model.result import Result, is_audit
from pixelproof.reporting.matrix import behaviour_table, changes, law_table
from pixelproof.reporting.text import background, counted, facts, groups, printable, title, verdict

_HELPERS = (background, counted, facts, groups, is_audit, law_table, title, verdict)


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
    template = environment.get_template(
        "page.html", globals={helper.__name__: helper for helper in _HELPERS}
    )
    return template.render(
        runs=result.runs,
        suites=[run for run in result.runs if not is_audit(run)],
        changes=list(changes(result)),
        behaviours=behaviour_table(result),
    )


def _printable(value: object) -> object:
    """Spell out control characters, which escaping would leave in."""
    return value if isinstance(value, Markup) else printable(str(value))
