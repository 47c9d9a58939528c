"""Find in a framework's output why it dropped a row."""

import builtins
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import PureWindowsPath

from pixelproof.api.observation import Observation, Raised
from pixelproof.checks.truth import TrueRow, Truth

_COMPLAINT = re.compile(r"\w(?:Error|Exception)\b|(?i:skip|drop|fail|invalid)")
_WARNING = re.compile(
    r"error|exception|warn|skip|drop|fail|invalid|ignor|discard|corrupt|broken|\bbad\b|missing"
    r"|cannot|can't|could not|couldn't|unable|unreadable|not found|no such|truncated",
    re.IGNORECASE,
)
_EXCEPTION = re.compile(r"\w+(?:Error|Exception)\b|Errno \d+")
# Python quotes the source of a warning on the line after it.
_DEPRECATION = re.compile(r"^.*(?:Deprecation|Future)Warning\b.*(?:\n +.*)?", re.MULTILINE)
# A logger's clock would make every line differ from the control's.
_TIME_STAMP = re.compile(r"(?:[\d/-]{4,10}[ T])?\d\d:\d\d:\d\d(?:[.,]\d+)?")
_FRAME = re.compile(r' +File "(.*)", line (\d+)')
_FRAME_AND_FUNCTION = re.compile(r' +File "(.*)", line (\d+), in (\S+)')
_TRACEBACK = re.compile(
    r'Traceback \(most recent call last\):\n +File ".*", line \d+, in .*\n(?: .*\n)*(?P<summary>.+)'
)


@dataclass(frozen=True)
class LoggedException:
    summary: str  # such as "KeyError: 'images'"
    where: str  # the file and the function that raised it
    traceback: str
    raised: Raised
    times: int  # how often the same line raised it


@dataclass(frozen=True)
class Complaint:
    """One line of output about a failure."""

    line: str
    exception: str  # its type or number, if the line names one
    site: str  # the last frame of the traceback above it, if there is one

    def names(self, markers: set[str]) -> bool:
        return any(marker in self.line for marker in markers)

    @property
    def raised(self) -> Raised:
        name = "OSError" if self.exception.startswith("Errno") else self.exception
        bases = getattr(getattr(builtins, name, None), "__mro__", ())
        return Raised(tuple(base.__name__ for base in bases) or (name,), self.site)


def complaints_about(truth: Truth, number: int, output: str) -> list[Complaint]:
    """Return the complaints that name a file of this row alone, or else those that may be its own.

    These name no row's file, or one that it shares with other rows.
    """
    complaints, own = _complaints_in(output), set(truth.rows[number].markers)
    others = {marker for at, row in truth.rows.items() if at != number for marker in row.markers}
    if naming := [complaint for complaint in complaints if complaint.names(own - others)]:
        return naming[-3:]
    nameless = [complaint for complaint in complaints if not complaint.names(own | others)]
    nameless.sort(key=lambda complaint: bool(complaint.exception))  # lines of progress give way
    one_of_each_kind = {
        complaint.raised: complaint for complaint in complaints if complaint.names(own)
    }
    return [*nameless[-8:], *one_of_each_kind.values()]


def is_mentioned(row: TrueRow, observation: Observation) -> bool:
    """Whether the output names one of the row's files, or has a warning that may be about it.

    A deprecation is not, and neither is a line that a valid row gets too.
    """
    if any(marker in observation.output for marker in row.markers):
        return True
    unusual = _lines_of(observation.output) - _lines_of(observation.usual_output)
    return any(map(_WARNING.search, unusual))


def unusual_output(observation: Observation) -> str:
    """Return a job's output without its configuration, and the lines that every job prints."""
    usual = _lines_of(observation.usual_output)
    lines = (line for line in observation.output.splitlines() if not line.startswith("{"))
    return "\n".join(line for line in lines if _TIME_STAMP.sub("", line) not in usual) + "\n"


def first_traceback(output: str) -> LoggedException | None:
    """Return the first exception that the output shows with its traceback."""
    found = _TRACEBACK.search(output)
    if not found:
        return None
    frames = _FRAME_AND_FUNCTION.findall(found[0])
    file, line, function = frames[-1]
    name = found["summary"].partition(":")[0].rpartition(".")[2]
    packages = frozenset(part for path, _, _ in frames for part in PureWindowsPath(path).parts)
    return LoggedException(
        summary=found["summary"],
        where=f"{PureWindowsPath(file).name} {function}",
        traceback=found[0],
        raised=replace(Complaint("", name, f"{file}:{line}").raised, packages=packages),
        times=sum(f'"{file}", line {line},' in other[0] for other in _TRACEBACK.finditer(output)),
    )


def _lines_of(output: str) -> set[str]:
    return set(_TIME_STAMP.sub("", _DEPRECATION.sub("", output)).splitlines())


@lru_cache(maxsize=2)  # each dropped row of a call asks
def _complaints_in(output: str) -> list[Complaint]:
    complaints, site = [], ""
    for line in re.sub(" at 0x[0-9A-Fa-f]+", "", output).splitlines():
        if frame := _FRAME.match(line):
            site = f"{frame[1]}:{frame[2]}"
        elif not line.startswith(" "):  # a traceback indents the source that it quotes
            if _COMPLAINT.search(line):
                exception = _EXCEPTION.search(line)
                complaints.append(Complaint(line, exception[0] if exception else "", site))
            site = ""
    return list(dict.fromkeys(complaints))
