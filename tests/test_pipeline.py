"""Work is drawn only so far ahead, and comes back in order."""

from concurrent.futures import Future

import pytest

from pixelproof.engine.pipeline import in_order


@pytest.mark.parametrize(
    ("weights", "drawn_at_each_result"),
    [
        ([1] * 6, [4, 5, 6, 6, 6, 6]),
        ([2] * 4, [2, 3, 4, 4]),
        ([1, 1, 9, 1, 1], [3, 3, 3, 5, 5]),
    ],
)
def test_the_heavier_the_work_the_less_is_drawn_ahead(weights, drawn_at_each_result):
    drawn = []

    def futures():
        for number, weight in enumerate(weights):
            drawn.append(Future())
            drawn[-1].set_result(number)
            yield drawn[-1], weight

    results = [(number, len(drawn)) for number in in_order(futures(), ahead=3)]
    assert results == list(enumerate(drawn_at_each_result))
