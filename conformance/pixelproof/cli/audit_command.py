"""The audit command."""

import argparse
import os
import re
from argparse import Namespace
from pathlib import Path

from pixelproof.api.errors import UsageError
from pixelproof.api.result import exit_code
from pixelproof.audit.reports.summary import first_few
from pixelproof.cli.options import add_reports, add_worker_options, positive
from pixelproof.cli.outputs import (
    check_destinations,
    check_distinct,
    print_report,
    report_paths,
    write_reports,
)
from pixelproof.known.output_files import real_path, write_atomically
from pixelproof.reports.text import one_line

_OVERRIDE = re.compile(r"(?:\+{1,2}|~)?[A-Za-z_][\w.@/-]*=|~\w+(?:\.\w+)+$")


def add_audit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "datasets",
        nargs="*",
        metavar="DATASET",
        help="a data file, a folder of them, or a key=value of VERL's launch command",
    )
    add("--target", required=True, metavar="NAME", help="a framework, or package.module:NAME")
    add("--config", "--config-name", metavar="FILE", help="verl: the job's configuration file")
    add("--config-path", metavar="DIR", help="its folder, as in the launch command")
    add("--image-column", metavar="NAME", help="verl (default: images), agentlightning (image)")
    add("--prompt-column", metavar="NAME", help="default: prompt, or for chats and SFT messages")
    add(
        "--processor",
        metavar="FOLDER_OR_NAME",
        help="your model's processor, or the word stand-in (default: the launch command's model)",
    )
    add(
        "--max-prompt-length",
        type=positive(int),
        metavar="TOKENS",
        help="verl, agentlightning, trl (default: the launch command's, or else no limit)",
    )
    add("--sample", type=positive(int), metavar="ROWS", help="check this many, chosen at random")
    add("--seed", type=int, default=0, metavar="N", help="of the sample (default: 0)")
    add(
        "--accept",
        action="append",
        default=[],
        metavar="CODE",
        help="pass though rows are lost, wrong or unchecked for this cause; may be repeated",
    )
    add("--accept-unchecked", action="store_true", help="pass though some rows cannot be checked")
    add("--allow-remote", action="store_true", help="open http(s) URLs, and fetch a named model")
    add(
        "--max-pixels",
        type=positive(int),
        default=50_000_000,
        metavar="N",
        help="do not decode a row with more pixels (default: %(default)s)",
    )
    add(
        "--max-row-bytes",
        type=positive(int),
        default=100_000_000,
        metavar="N",
        help="the same for a row's bytes (default: %(default)s)",
    )
    add_worker_options(parser, "a core for each 500 rows")
    add_reports(parser, "json", "markdown", "html")
    add("--table", type=Path, metavar="FILE", help="list the affected rows, as .jsonl or .parquet")
    add("--write-clean", type=Path, metavar="DIR", help="copy the data without the failed rows")


def audit_command(options: Namespace) -> int:
    from pixelproof.audit.auditor import prepared
    from pixelproof.audit.clean_copy import destinations, write_clean
    from pixelproof.audit.table import as_table, check_table

    overrides = [dataset for dataset in options.datasets if _is_override(dataset)]
    paths = [Path(dataset) for dataset in options.datasets if dataset not in overrides]
    options = Namespace(
        **vars(options) | {"overrides": tuple(overrides), "config": _config(options)}
    )
    outputs = [*report_paths(options).values(), *filter(None, [options.table])]
    check_distinct(outputs, [*paths, Path(options.config)])
    reports = check_destinations(options)
    if options.table:
        check_table(options.table)
    if options.write_clean and options.sample:
        raise UsageError("--write-clean needs every row checked, so it takes no --sample")
    with prepared(paths, options, set(map(real_path, outputs))) as auditor:
        plan = auditor.plan
        copies = destinations(plan, options.write_clean) if options.write_clean else {}
        check_distinct(outputs, [*plan.files, *copies.values()])
        result = auditor.run()
        [run] = result.runs
        try:
            write_reports(result, reports)
            if options.table:
                write_atomically(options.table, as_table(run, options.table.suffix))
        finally:
            print_report(result)
        if options.write_clean:
            lines = write_clean(plan, run, options.write_clean, auditor.why_no_copy)
            print(*map(one_line, first_few(lines, "file")), sep="\n")
    return exit_code(result)


def _is_override(word: str) -> bool:
    """A folder may be called split=train."""
    return bool(_OVERRIDE.match(word)) and not os.path.exists(word)  # noqa: PTH110 - takes any length


def _config(options: Namespace) -> str:
    """Find the file as Hydra would. A bare name may also be that of one of VERL's own."""
    if not options.config:
        if options.config_path:
            raise UsageError("--config-path needs --config-name")
        return ""
    file = Path(options.config_path or "", options.config)
    found = next((path for path in (file, Path(f"{file}.yaml")) if path.is_file()), None)
    if not found and Path(options.config).name != options.config:
        raise UsageError(f"{file}: no such file")
    return str(found or options.config)
