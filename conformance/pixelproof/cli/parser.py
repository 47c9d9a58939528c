"""The command line. Each command imports what it needs, so that the light ones start at once."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from pixelproof.api.errors import UsageError
from pixelproof.api.secrets import masked
from pixelproof.cli.audit_command import add_audit, audit_command
from pixelproof.cli.console import show_every_character, survive_the_caller
from pixelproof.cli.options import add_reports, add_worker_options, override, positive
from pixelproof.reports.text import printable
from pixelproof.runner.settings import DEFAULT_SAVE, EXAMPLES


def main(arguments: Sequence[str] | None = None) -> int:
    show_every_character()
    words = sys.argv[1:] if arguments is None else arguments
    options = _parse(words)
    from pixelproof.cli import commands

    if arguments is None:  # as a program, and not as a function in someone else's
        survive_the_caller()
    try:
        command = {
            "run": commands.run_command,
            "audit": audit_command,
            "report": commands.report_command,
            "list": commands.list_command,
            "repro": commands.repro_command,
        }[options.command]
        code = command(options)
        sys.stdout.flush()
        return code
    except (UsageError, OSError) as error:
        print(printable(masked(f"pixelproof: error: {error}", words)), file=sys.stderr)
    except KeyboardInterrupt:
        print("pixelproof: interrupted", file=sys.stderr)
    return 2


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse quotes the words that it refuses, which may come from a launch command."""
        super().error(masked(message, message.replace("'", " ").split()))


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    """An audit's files and key=value settings may stand anywhere among its options."""
    parser = _parser()
    options, rest = parser.parse_known_args(arguments)
    if options.command != "audit" or any(word.startswith("-") for word in rest):
        return parser.parse_args(arguments)
    options.datasets = [*options.datasets, *rest]
    return options


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pixelproof",
        description="Does every row arrive, with its own pixels?",
        epilog="Exit codes: 0 nothing new, 1 a finding, 2 a usage or set-up error.",
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    _add_run(command("run", "run the suite, or only the given cases"))
    report = command("report", "merge results, and say what changed from one to the next")
    report.add_argument(
        "results", nargs="+", metavar="RESULT", help="a JSON file, or a folder of them"
    )
    add_reports(report, "json", "markdown", "html")
    _add_verbose(report)
    repro = command("repro", "print a short test that fails while a defect is there")
    repro.add_argument(
        "id", metavar="ID", help="a known defect, a named case, or a saved case's id or file"
    )
    repro.add_argument(
        "--surface", metavar="NAME", help="print a test that checks this surface through pixelproof"
    )
    listing = command("list", "list targets, surfaces, cases and known defects")
    listing.add_argument(
        "--markdown", action="store_true", help="print the known defects as Markdown"
    )
    for subparser in (repro, listing):
        subparser.add_argument("--target", action="append", default=[], metavar="NAME")
        subparser.add_argument("--known", metavar="FILE", help="your own known-defect file")
    add_audit(command("audit", "find the rows of a dataset that a framework drops or damages"))
    return parser


def _add_run(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="a case file, a folder of them, or a case's id")
    add(
        "--target",
        action="append",
        default=[],
        metavar="NAME",
        help="a framework, or package.module:NAME (default: every installed one)",
    )
    add("--profile", choices=list(EXAMPLES), default="ci", help="how far to search (default: ci)")
    add("--seed", type=int, metavar="N", help="default: 0, but a new one for deep")
    add("--budget", type=positive(float), metavar="SECONDS", help="with deep: search for this long")
    add("-k", dest="select", default="", metavar="EXPRESSION", help="choose tests, as in pytest")
    add("--base", default="", metavar="REF", help="a git commit whose findings fail nothing")
    add(
        "--set",
        dest="overrides",
        action="append",
        default=[],
        type=override,
        metavar="KEY=VALUE",
        help="a setting for every training job, in the framework's own words",
    )
    add("-x", "--exitfirst", action="store_true", help="stop at the first new finding")
    add("--strict", action="store_true", help="fail on known defects too")
    add("--known", metavar="FILE", help="your own known-defect file")
    add(
        "--write-known",
        type=Path,
        metavar="FILE",
        help="write or refresh such a file from this run",
    )
    add("--save", metavar="DIR", help=f"where shrunk cases go (default: {DEFAULT_SAVE})")
    add_worker_options(parser, "1")
    add_reports(parser, "json", "junit", "markdown", "html")
    _add_verbose(parser)


def _add_verbose(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verbose", "-v", action="store_true", help="print every surface and known defect in full"
    )
