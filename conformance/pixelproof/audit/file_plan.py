"""Decide which files are read in which format, and under which settings."""

import glob
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from pixelproof.api.data_format import JobOptions
from pixelproof.api.errors import UsageError
from pixelproof.audit.data_files import find
from pixelproof.audit.pool import WorkerPool
from pixelproof.audit.readers import formats_of
from pixelproof.audit.reports.summary import first_few
from pixelproof.audit.request import WorkerConfig, suffixes_of
from pixelproof.audit.survey import Survey, survey
from pixelproof.audit.user_rows import records_of
from pixelproof.frameworks import load_target


@dataclass
class Part:
    """The files that are read in one format."""

    config: WorkerConfig
    datasets: list[list[Survey]] = field(default_factory=list)  # training's, then validation's

    @property
    def surveys(self) -> list[Survey]:
        return [survey for dataset in self.datasets for survey in dataset]


@dataclass(frozen=True)
class Plan:
    parts: list[Part]
    left_out: dict[str, str]
    errors: list[str]  # about data that was found and cannot be read
    collective: dict[str, set[Path]]  # the launch command's folders and patterns, with their files

    @property
    def files(self) -> list[Path]:
        return [survey.file for part in self.parts for survey in part.surveys]


def plan_audit(
    paths: list[Path], asked: WorkerConfig, pool: WorkerPool, outputs: Collection[Path]
) -> Plan:
    if paths:
        find(paths, asked.target, outputs)  # report a mistyped name before the slow import
    parts = [Part(config) for config in _configs(asked, pool)]
    left_out: dict[str, str] = {}
    unread: dict[str, str] = {}
    seen: set[Path] = set()
    options = parts[0].config.options
    names = () if paths else (*options.train_files, *options.validation_files)
    collective = {
        name: set(find(_matches(name), asked.target, outputs).files)
        for name in names
        if not Path(name).expanduser().is_file()
    }
    for dataset in _datasets(paths, options, left_out):
        found = find(dataset, asked.target, outputs)
        left_out |= found.left_out
        unread |= found.unread
        for part in parts:
            part.datasets.append([])
        for file in (path for path in found.files if path.resolve() not in seen):
            seen.add(file.resolve())
            surveyed = None
            try:
                surveyed = survey(file, asked.bounds.max_row_bytes)
                _assign(surveyed, parts)
            except UsageError as error:
                if file not in found.doubtful:
                    raise
                (left_out if surveyed else unread)[str(file)] = str(error).removeprefix(f"{file}: ")
    used = [part for part in parts if part.surveys]
    if not used:
        problems = [f"{file}: {why}" for file, why in (left_out | unread).items()]
        raise UsageError("; ".join(first_few(problems, "file")))
    _check_options(asked, used)
    errors = [f"{path} was not read: {why}" for path, why in unread.items()]
    return Plan(used, left_out, errors, collective)


def _configs(asked: WorkerConfig, pool: WorkerPool) -> list[WorkerConfig]:
    """Return a configuration for each format that can take the launch command."""
    target = load_target(asked.target)
    configs = [replace(asked, format_index=at) for at in range(len(formats_of(target)))]
    if not asked.options.has_launch_command:
        return configs
    configs = [config for config in configs if config.format.compose]
    if not configs:
        raise UsageError(f"{target.name} takes no key=value settings and no --config")
    answers = list(map(pool.compose, configs))
    taken = [
        replace(config, options=answer)
        for config, answer in zip(configs, answers, strict=True)
        if isinstance(answer, JobOptions)
    ]
    if not taken:
        said = "\n".join(dict.fromkeys(map(str, answers)))
        raise UsageError(f"{target.name} refuses these settings:\n{said}")
    return taken


def _matches(name: str) -> list[Path]:
    """Return what a launch command's name means: itself, or else the matches of a pattern."""
    path = Path(name).expanduser()
    found = [] if path.exists() else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
    return list(map(Path, found)) or [path]


def _datasets(paths: list[Path], options: JobOptions, left_out: dict[str, str]) -> list[list[Path]]:
    """Files on the command line take the place of those that the launch command names."""
    named = [
        [path for name in names for path in _matches(name)]
        for names in (options.train_files, options.validation_files)
    ]
    if not paths:
        if not any(named):
            raise UsageError("give a data file, a folder, or data.train_files=...")
        return named
    given = {path.resolve() for path in paths}
    others = (file for files in named for file in files if file.resolve() not in given)
    left_out.update(dict.fromkeys(map(str, others), "other files were given on the command line"))
    return [paths]


def _columns(config: WorkerConfig) -> tuple[str, ...]:
    chosen = "prompt_column" in config.format.options and config.options.prompt_column
    return (chosen,) if chosen else config.format.columns


def _assign(found: Survey, parts: list[Part]) -> None:
    """Give the file to the first format that has its columns, and that its first row fits."""
    target = load_target(parts[0].config.target)
    readers = [p for p in parts if found.file.suffix in suffixes_of(target, p.config.format)]
    having = [
        part
        for part in readers
        if part.config.options.dataset_class or not found.lacks(_columns(part.config))
    ]
    if not found.rows:
        raise UsageError(f"{found.file}: contains no rows")
    if not readers:
        raise UsageError(f"{found.file}: is the wrong kind of file for these settings")
    if not having:
        raise UsageError(f"{found.file}: {found.lacks(_columns(readers[0].config))}")
    if len(having) > 1:
        samples = found.samples(having[0].config)
        records = records_of(samples[0]) if samples else []
        having = [part for part in having if records and _fits(part.config, records[0])] or having
    having[0].datasets[-1].append(found)


def _fits(config: WorkerConfig, record: object) -> bool:
    fits = config.format.fits
    try:
        return fits is None or fits(record, config.options)
    except (LookupError, TypeError, AttributeError):
        return False


def _check_options(asked: WorkerConfig, parts: list[Part]) -> None:
    """A verdict that leaves out one of the user's options would be about another job."""
    honoured = {name for part in parts for name in part.config.format.options}
    given = (option.name for option in fields(asked.options) if getattr(asked.options, option.name))
    if flags := ["--" + name.replace("_", "-") for name in given if name not in honoured]:
        raise UsageError(f"the audit of {asked.target} cannot honour {' or '.join(flags)}")
