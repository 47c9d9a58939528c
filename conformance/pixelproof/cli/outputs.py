"""Where the reports go."""

import codecs
import re
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path

from pixelproof.api.data_format import DATA_SUFFIXES
from pixelproof.api.errors import UsageError
from pixelproof.api.result import Result
from pixelproof.api.secrets import without_secrets
from pixelproof.audit.reports.rendering import audit_parts
from pixelproof.known.documents import as_json
from pixelproof.known.output_files import check_writable, real_path, write_atomically
from pixelproof.reports import junit, markdown, page, terminal

_RENDERERS: dict[str, Callable[[Result], str]] = {
    "json": as_json,
    "junit": junit.render,
    "markdown": lambda result: markdown.render(result, audit_parts(result)),
    "html": lambda result: page.render(result, audit_parts(result)),
}
_OUR_REPORT = re.compile(
    r'\s*(?:\{\s*"format":\s*\d+,\s*"runs"|# pixelproof\s'
    r'|<.*(?:<title>pixelproof<|<testsuites name="pixelproof"))',
    re.S,
)
_JSON_OR_BINARY = re.compile(r'\s*[\[{]\s*["\[{]|.*\0', re.S)


def report_paths(options: Namespace) -> dict[str, Path]:
    return {name: path for name in _RENDERERS if (path := getattr(options, name, None))}


def check_destinations(options: Namespace, inputs: Iterable[Path] = ()) -> dict[str, Path]:
    """Return the reports asked for, after checking that each is writable and replaces no data."""
    wanted = report_paths(options)
    check_distinct(wanted.values(), inputs)
    for name, path in wanted.items():
        check_writable(path)
        if _is_data(path):
            raise UsageError(
                f"{path}: is a data file, and --{name} would replace it; choose another name"
            )
    return wanted


def check_distinct(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    taken = set(map(real_path, inputs))
    for path in outputs:
        if real_path(path) in taken:
            raise UsageError(f"{path}: is already an input or another report; choose another name")
        taken.add(real_path(path))


def _is_data(path: Path) -> bool:
    """Whether a file contains rows, other JSON or binary data, and is no report of ours."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's `>`
    text = start.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    if not start or _OUR_REPORT.match(text):
        return False
    suffix = real_path(path).suffix.lower()
    return bool(_JSON_OR_BINARY.match(text)) or (suffix in DATA_SUFFIXES and suffix != ".json")


def print_report(result: Result, *, verbose: bool = False) -> None:
    print(terminal.render(result, audit_parts(result), verbose=verbose))


def write_reports(result: Result, destinations: dict[str, Path]) -> None:
    """Write each report that can be written, before raising for the others."""
    result, problems = without_secrets(result), []
    for name, path in destinations.items():
        try:
            write_atomically(path, _RENDERERS[name](result))
        except UsageError as error:
            problems.append(str(error))
    if problems:
        raise UsageError("; ".join(problems))
