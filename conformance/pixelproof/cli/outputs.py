"""Where the reports go."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path

from pixelproof.catalogue.documents import as_json
from pixelproof.catalogue.output_files import check_writable, write_atomically
from pixelproof.model.errors import UsageError
from pixelproof.model.result import Result
from pixelproof.reporting import junit, markdown, page

_RENDERERS: dict[str, Callable[[Result], str]] = {
    "json": as_json,
    "junit": junit.render,
    "markdown": markdown.render,
    "html": page.render,
}


def check_destinations(options: Namespace, inputs: Iterable[Path] = ()) -> dict[str, Path]:
    """Return the reports asked for, after checking that each can be written."""
    wanted = {name: path for name in _RENDERERS if (path := getattr(options, name, None))}
    taken = {path.resolve() for path in inputs}
    for path in wanted.values():
        if path.resolve() in taken:
            raise UsageError(f"{path}: is already an input or another report; choose another name")
        taken.add(path.resolve())
        check_writable(path)
    return wanted


def write_reports(result: Result, destinations: dict[str, Path]) -> None:
    """Write each report that can be written, before raising for the others."""
    problems = []
    for name, path in destinations.items():
        try:
            write_atomically(path, _RENDERERS[name](result))
        except UsageError as error:
            problems.append(str(error))
    if problems:
        raise UsageError("; ".join(problems))
