"""The model law: a sample's log-probs follow its own tokens and images, and nothing else."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from statistics import fmean

import numpy as np

from pixelproof.api.trainer import Check, Visit
from pixelproof.checks.rows_in_jobs import Visits
from pixelproof.checks.truth import Schedule, Truth
from pixelproof.checks.violation import Violation, of_row

# In float32, batch mates move a log-prob by about 1e-6, and another image by more than 1.
TOLERANCE = 1e-3


def check_pass(visit: Visit, waived: Collection[Check]) -> Iterator[Violation]:
    """Check one sample in one pass through the model."""
    if visit.misplaced:
        expected = "all of the encoder's output, on the places of its own image"
        actual = f"{visit.misplaced} places with something else"
        yield Violation("image-moved", "encoder output misplaced", expected, actual)
    elif visit.log_probs is not None and "log-probs" not in waived:
        gap = float(np.abs(visit.log_probs - visit.alone).max())
        if not gap <= TOLERANCE:
            expected = "the log-probs that the model gives this sample alone, with its images"
            actual = f"log-probs that are off by up to {gap:.3g}"
            yield Violation("log-probs-differ", "not as alone", expected, actual)
    if visit.weights is not None and visit.weights.any() and "loss" not in waived:
        yield from _check_weights(visit.weights)


def _check_weights(weights: np.ndarray) -> Iterator[Violation]:
    """Check that the loss weighs all tokens of an answer alike.

    A token's weight is the sample's advantage, times the ratio of its probability now to the one
    that the framework stored for it. The weights of the model never change, so that ratio is 1.
    """
    if not ((weights > 0).all() or (weights < 0).all()):
        trained = int((np.sign(weights) == np.sign(weights.sum())).sum())
        expected = f"a loss on all {len(weights)} tokens of the answer"
        yield Violation("log-probs-differ", "answer partly trained", expected, f"one on {trained}")
    elif (gap := float(np.ptp(np.log(np.abs(weights))))) > TOLERANCE:
        expected = "the log-probs that the framework stored for this answer, in rollout or since"
        actual = f"log-probs that are off by {gap:.3g} and more"
        yield Violation("log-probs-differ", "not as stored", expected, actual)


def check_advantages(truth: Truth, schedule: Schedule, visits: Visits) -> Iterator[Violation]:
    """Check that the update favours those samples of a row which scored above their mean."""
    has_one_group_each = schedule.training.epochs == 1 and "counts" not in schedule.waived
    if "loss" in schedule.waived or not has_one_group_each:
        return
    scores = {(n, visit.answer): visit.score for n, visit in visits if visit.score is not None}
    groups: defaultdict[int, list[tuple[Visit, float]]] = defaultdict(list)
    for n, visit in visits:
        if visit.weights is not None and (n, visit.answer) in scores:
            groups[n].append((visit, scores[n, visit.answer]))
    for n, group in groups.items():
        if len({visit.answer for visit, _ in group}) > schedule.training.samples:
            continue  # a trainer that runs ahead has gone on into the next epoch
        mean = fmean(score for _, score in group)
        for visit, score in group:
            if score != mean and np.sign(visit.weights.sum()) != np.sign(score - mean):
                way = "for" if score > mean else "against"
                yield of_row(
                    truth,
                    n,
                    "reward-changed",
                    cause="other advantage",
                    expected=f"an update {way} {visit.answer!r}, which scored {score:g} "
                    f"where the row's samples scored {mean:g} on average",
                    actual=f"no such update on rank {visit.rank}",
                )
                break
