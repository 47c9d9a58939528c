"""The audit command."""

import argparse
from argparse import Namespace
from pathlib import Path

from pixelproof.cli.options import add_reports, add_worker_options, positive
from pixelproof.cli.outputs import check_destinations, write_reports
from pixelproof.model.result import exit_code
from pixelproof.reporting import terminal


def add_audit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "datasets", nargs="+", type=Path, metavar="DATASET", help="a data file, or a folder of them"
    )
    add("--target", required=True, choices=["verl", "unirl", "agentlightning"])
    add("--image-column", default="images", metavar="NAME", help="verl (default: images)")
    add("--prompt-column", metavar="NAME", help="default: prompt; for agentlightning, messages")
    add(
        "--processor",
        default="",
        metavar="FOLDER_OR_NAME",
        help="verl: your model's processor (default: a stand-in for Qwen2.5-VL)",
    )
    add(
        "--max-prompt-length",
        type=positive(int),
        default=32_768,
        metavar="TOKENS",
        help="verl (default: %(default)s)",
    )
    add(
        "--sample",
        type=positive(int),
        metavar="ROWS",
        help="check this many rows, chosen at random",
    )
    add("--seed", type=int, default=0, metavar="N", help="of the sample (default: 0)")
    add(
        "--allow-remote", action="store_true", help="open http(s) URLs, and fetch a named processor"
    )
    add(
        "--max-pixels",
        type=positive(int),
        default=50_000_000,
        metavar="N",
        help="report a row with more, undecoded (default: %(default)s)",
    )
    add(
        "--max-row-bytes",
        type=positive(int),
        default=100_000_000,
        metavar="N",
        help="likewise (default: %(default)s)",
    )
    add_worker_options(parser, "every core")
    add_reports(parser, "json", "html")


def audit_command(options: Namespace) -> int:
    from pixelproof.audit import audit, find_files

    files = find_files(options.datasets, options.target)
    destinations = check_destinations(options, files)
    result = audit(files, options)
    try:
        write_reports(result, destinations)
    finally:
        print(terminal.render(result))
    return exit_code(result)
