"""Text that is safe to print, and the titles of runs."""

import re

from pixelproof.api.result import Run

# Control characters, lone surrogates, line separators, and marks that reorder the text around them.
_UNPRINTABLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# What makes a line of a log a command to GitHub's or Azure's runner.
_RUNNER_COMMAND = re.compile(r"(?m)^[^\S\n]*::|##(?=(?:vso)?\[)")
EXAMPLES = 3
Pairs = list[tuple[str, str]]  # labels, and their texts


def printable(text: str) -> str:
    """Escape whatever a terminal or a CI runner would take as a command."""
    shown = _UNPRINTABLE.sub(lambda hit: ascii(hit[0])[1:-1], text)
    return _RUNNER_COMMAND.sub(lambda hit: f"{hit[0][:-1]}\\x{ord(hit[0][-1]):02x}", shown)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def filled(pairs: Pairs) -> Pairs:
    return [(label, text) for label, text in pairs if text]


def labelled(pairs: Pairs, indent: str = "") -> list[str]:
    """Return a line for each pair, with the texts in one column."""
    width = max([10, *(len(label) for label, _ in pairs)])
    return [one_line(f"{indent}{label:<{width}} {text}") for label, text in pairs]


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def title(run: Run) -> str:
    commit = f" ({run.commit[:8]}{', dirty' if run.dirty else ''})" if run.commit else ""
    return f"{run.target} {run.version}".strip() + f"{commit} on {run.platform}"


def titles(runs: list[Run]) -> list[str]:
    """Give each run its title, with a number where different code has the same one."""
    plain = list(map(title, runs))
    return [
        f"{name}, run {plain[: at + 1].count(name)}" if plain.count(name) > 1 else name
        for at, name in enumerate(plain)
    ]
