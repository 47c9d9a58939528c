"""Turn an exception into plain data."""

import re
import traceback
from pathlib import Path

from pixelproof.api.observation import Failure, Raised
from pixelproof.api.secrets import masked
from pixelproof.api.versions import installed_version

FRAMEWORK_FOLDERS: list[str] = []  # set when the framework is imported
NO_MODULE = re.compile(r"No module named \\?'([\w.]+)")
# How Transformers and `datasets` ask for a package that they have only looked for.
_INSTALL_HINT = re.compile(
    r"(?:pip install (?:-\S+ )*|install (?=['`]))['\"`]?([A-Za-z]\w*(?:-\w+)*)"
)
_FROM_LOADER = re.compile(r"Caught \w+ in DataLoader worker")
_FRAME_IN_TEXT = re.compile(r'  File "(.*)", line (\d+), in (.*)\n(?:    .*\n)*')
_WRONG_ARGUMENTS = re.compile(r"(keyword(-only)?|positional) argument")


class Failed(Exception):
    """Carries the failure of another process."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.summary)
        self.failure = failure


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, Failed):
        return error.failure
    # Frames without columns: finding those costs more than loading an image, for each lost row.
    frames = traceback.StackSummary.extract(traceback.walk_tb(error.__traceback__))
    frames += _frames_in_loader(error)
    own = [frame for frame in frames if frame.filename.startswith(tuple(FRAMEWORK_FOLDERS))]
    if not own and isinstance(error.__cause__, StopIteration):
        return failure_of(error.__cause__)  # a target's generator made a RuntimeError of it
    report = traceback.TracebackException(type(error), error, None, limit=-6)
    # The framework's own frames, and the library call that raised below them.
    shown = [*own[-5:], *(frames[-1:] if own[-1] is not frames[-1] else [])] if own else frames[-6:]
    report.stack = traceback.StackSummary.from_list(shown)
    where = f"{Path(own[-1].filename).name}:{own[-1].lineno} {own[-1].name}" if own else ""
    cause = f", from {type(error.__cause__).__name__}: {error.__cause__}" if error.__cause__ else ""
    summary = f"{type(error).__name__}: {error}{cause}"
    if _frames_in_loader(error):
        summary = _FRAME_IN_TEXT.split(str(error))[-1].strip()
    return Failure(
        ending="raised" if isinstance(error, Exception) else "died",
        summary=masked(summary)[:800],
        where=where,
        traceback=masked("".join(report.format()))[-3000:],
        raised=tuple(map(_raised, _with_causes(error))),
        message=masked(str(error))[:800],
        wrong_name=_is_wrong_name(error),
    )


def _frames_in_loader(error: BaseException) -> list[traceback.FrameSummary]:
    """A DataLoader raises its worker's exception again, with the first traceback as its text."""
    if not _FROM_LOADER.match(str(error)):
        return []
    found = _FRAME_IN_TEXT.findall(str(error))
    return [traceback.FrameSummary(file, int(line), name) for file, line, name in found]


def _is_wrong_name(error: BaseException) -> bool:
    if isinstance(error, AttributeError):  # on None it comes of a wrong value
        return error.obj is not None or error.name is None
    if isinstance(error, TypeError):  # Python has no class for a call that does not fit
        return bool(_WRONG_ARGUMENTS.search(str(error)))
    return isinstance(error, ImportError)


def _with_causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__) and cause not in chain:
        chain.append(cause)
    return chain


def _raised(error: BaseException) -> Raised:
    frames = list(traceback.walk_tb(error.__traceback__))
    sites = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]
    sites += [f"{frame.filename}:{frame.lineno}" for frame in _frames_in_loader(error)]
    types = tuple(base.__name__ for base in type(error).__mro__)
    packages = set()
    for frame, _ in reversed(frames):
        packages.add(frame.f_globals.get("__name__", "").partition(".")[0])
        if frame.f_code.co_filename.startswith(tuple(FRAMEWORK_FOLDERS)):
            break
    return Raised(types, sites[-1] if sites else "", _missing_module(error), frozenset(packages))


def _missing_module(error: BaseException) -> str:
    """Name the module whose failed import is behind the error, however that is wrapped."""
    chain = [error]
    while (inner := _wrapped_by(chain[-1])) and inner not in chain:
        chain.append(inner)
    for cause in reversed(chain):
        if isinstance(cause, ModuleNotFoundError) and cause.name:
            # `import utils` in place of `from . import utils` is the framework's own mistake.
            importer = Path(_last_frame(cause).filename)
            sibling = importer.parent / f"{cause.name}.py"
            return "" if sibling != importer and sibling.is_file() else cause.name
        # A DataLoader's process hands only the text of its exception back.
        if found := NO_MODULE.search(str(cause)):
            return found[1]
        hint = _INSTALL_HINT.search(str(cause)) if isinstance(cause, ImportError) else None
        if hint and not installed_version(hint[1]):
            return hint[1]
    return ""


def _wrapped_by(error: BaseException) -> BaseException | None:
    """Return the exception that this one stands for. A fallback that crashes stands for none."""
    if error.__cause__ or not (handled := error.__context__):
        return error.__cause__
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_in_handler = handled.__traceback__ and frames[-1:] == [handled.__traceback__.tb_frame]
    return (
        handled if is_in_handler and (_last_frame(error).line or "").startswith("raise") else None
    )


def _last_frame(error: BaseException) -> traceback.FrameSummary:
    frames = traceback.extract_tb(error.__traceback__, limit=-1)
    return frames[0] if frames else traceback.FrameSummary("", 0, "")
