"""Choose the length limit of a second trial, from the tokens that the first one gave."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pixelproof.api.scenario import Scenario
from pixelproof.api.tensors import Tokens


@dataclass(frozen=True)
class LengthLimit:
    tokens: int
    overlong: frozenset[int]  # the rows that do not fit

    def fitting(self, rows: Collection[int]) -> list[int]:
        return [number for number in rows if number not in self.overlong]


def choose_limit(trial: str, measured: Mapping[int, Tokens]) -> LengthLimit | None:
    """Set the limit by the first row that allows it. Return None if no row does."""
    limits = (_limit_for(trial, tokens) for tokens in measured.values())
    limit = next(filter(None, limits), None)
    if limit is None:
        return None
    overlong = (number for number, tokens in measured.items() if len(tokens.limited) > limit)
    return LengthLimit(limit, frozenset(overlong))


def leaves_a_file_empty(scenario: Scenario, rows: Collection[int], limit: LengthLimit) -> bool:
    """Whether a job would have no training row or no validation row, which trainers refuse."""
    files = {scenario.rows[number].validation for number in rows}
    kept = {scenario.rows[number].validation for number in limit.fitting(rows)}
    return kept != files


def _limit_for(trial: str, tokens: Tokens) -> int | None:
    if trial == "limit-in-image":
        every = sorted(tokens.spans + tokens.clip_spans, key=lambda span: span.start)
        spans = [span for span in every if span.start in tokens.limited]
        return spans[-1].start + len(spans[-1]) // 2 - tokens.limited.start if spans else None
    return len(tokens.limited) + {"limit-below": -1, "limit-at": 0, "limit-above": 1}[trial]
