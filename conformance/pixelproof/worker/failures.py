"""Turn an exception into plain data."""

import traceback
from pathlib import Path

from pixelproof.model.observation import Failure, Raised
from pixelproof.model.secrets import masked

FRAMEWORK_FOLDERS: list[str] = []  # set when the framework is imported


def failure_of(error: BaseException) -> Failure:
    # Frames without columns: finding those costs more than loading an image, for each lost row.
    frames = traceback.StackSummary.extract(traceback.walk_tb(error.__traceback__))
    own = [frame for frame in frames if frame.filename.startswith(tuple(FRAMEWORK_FOLDERS))]
    if not own and isinstance(error.__cause__, StopIteration):
        return failure_of(error.__cause__)  # a target's generator made a RuntimeError of it
    report = traceback.TracebackException(type(error), error, None, limit=-6)
    # The framework's own frames, and the library call that raised below them.
    shown = [*own[-5:], *(frames[-1:] if own[-1] is not frames[-1] else [])] if own else frames[-6:]
    report.stack = traceback.StackSummary.from_list(shown)
    where = f"{Path(own[-1].filename).name}:{own[-1].lineno} {own[-1].name}" if own else ""
    cause = f", from {type(error.__cause__).__name__}: {error.__cause__}" if error.__cause__ else ""
    return Failure(
        ending="raised" if isinstance(error, Exception) else "died",
        summary=masked(f"{type(error).__name__}: {error}{cause}")[:800],
        where=where,
        traceback=masked("".join(report.format()))[-3000:],
        raised=tuple(map(_raised, _with_causes(error))),
    )


def _with_causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__) and cause not in chain:
        chain.append(cause)
    return chain


def _raised(error: BaseException) -> Raised:
    frames = traceback.walk_tb(error.__traceback__)
    sites = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]
    return Raised(tuple(base.__name__ for base in type(error).__mro__), sites[-1] if sites else "")
