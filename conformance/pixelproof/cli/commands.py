"""What each command does."""

import time
from argparse import Namespace
from functools import partial
from pathlib import Path

from pixelproof.api.errors import UsageError
from pixelproof.api.result import Result, exit_code, merge
from pixelproof.cli import listing
from pixelproof.cli.outputs import check_destinations, print_report, write_reports
from pixelproof.cli.write_known import write_known
from pixelproof.frameworks import load_target, registered
from pixelproof.known.documents import convert, read_json
from pixelproof.known.output_files import check_writable
from pixelproof.reports.changes import release_order
from pixelproof.reports.text import printable
from pixelproof.runner.plan import catalogue_of
from pixelproof.runner.settings import DEFAULT_SAVE, Settings, choose_seed


def run_command(options: Namespace) -> int:
    from pixelproof.laws.launcher import launch

    own: Path | None = options.write_known
    known = options.known or (str(own) if own and own.exists() else None)
    destinations = check_destinations(
        options, map(Path, filter(None, [*options.cases, known, own]))
    )
    if own:
        check_writable(own)
        if own.exists() and own.resolve() != Path(known or own).resolve():
            raise UsageError(
                f"{own}: would be overwritten from {known}; drop --known to refresh it"
            )
    if options.save:
        check_writable(Path(options.save), folder=True)
    if own and (options.base or options.exitfirst or options.overrides):
        problem = "--write-known records all that a usual run finds"
        raise UsageError(f"{problem}, so it takes no --base, -x or --set")
    if options.budget and options.profile != "deep":
        raise UsageError("--budget needs --profile deep; the other profiles are repeatable")
    settings = Settings(
        targets=tuple(options.target),
        cases=tuple(options.cases),
        select=options.select,
        profile=options.profile,
        seed=choose_seed(options.profile, options.seed),
        strict=options.strict,
        known=known,
        save=options.save or DEFAULT_SAVE,
        timeout=options.timeout,
        deadline=time.time() + options.budget if options.budget else None,
        scratch=tuple(options.scratch),
        recording=own is not None,
        base=options.base,
        exit_first=options.exitfirst,
        overrides=tuple(options.overrides),
    )
    run = partial(launch, processes=options.jobs or 1)
    result = run(settings)
    try:
        write_reports(result, destinations)
    finally:
        print_report(result, verbose=options.verbose)
    if own:
        print(printable("\n".join(write_known(own, result, settings, run))))
    return exit_code(result)


def report_command(options: Namespace) -> int:
    files = [file for name in options.results for file in _result_files(Path(name))]
    destinations = check_destinations(options, files)
    runs = [run for file in files for run in convert(read_json(file), Result, file).runs]
    result = Result(sorted(merge(runs), key=release_order))
    try:
        write_reports(result, destinations)
    finally:
        print_report(result, verbose=options.verbose)
    return 0


def _result_files(path: Path) -> list[Path]:
    """Expand a folder or a pattern, oldest first, since PowerShell and tox expand no wildcards."""
    if path.is_dir():
        found = list(path.rglob("*.json"))
    elif path.exists() or "*" not in path.name:
        return [path]
    else:
        found = list(path.parent.glob(path.name))
    if not found:
        raise UsageError(
            f"{path}: no result file is there; `pixelproof run --json FILE` writes one"
        )
    return sorted(found, key=lambda file: (file.stat().st_mtime, file))


def list_command(options: Namespace) -> int:
    targets = [load_target(spec) for spec in options.target or registered()]
    render = listing.as_markdown if options.markdown else listing.as_text
    print(render(targets, catalogue_of(targets, options.known)))
    return 0


def repro_command(options: Namespace) -> int:
    from pixelproof.repro import repro_for

    print(repro_for(options.id, options.target, options.known, options.surface), end="")
    return 0
