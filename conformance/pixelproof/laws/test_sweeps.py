"""Every class of input, on every surface, before anything is left to chance."""

from collections.abc import Iterator

from pixelproof.engine.scenario_runner import ScenarioResult
from pixelproof.laws.checks import Check
from pixelproof.model.forms import FORMS
from pixelproof.model.surface import Surface
from pixelproof.strategies import sweeps


def test_sweep_names(check: Check, surface: Surface) -> None:
    check.sweep(surface, "form", sweeps.names(surface, check.drives), _whether_the_form_loads)


def test_sweep_paths(check: Check, surface: Surface) -> None:
    check.sweep(surface, "rows", sweeps.paths(surface))


def test_sweep_looks(check: Check, surface: Surface) -> None:
    check.sweep(surface, "pixels", sweeps.looks(surface), _policies)


def test_sweep_sizes(check: Check, surface: Surface) -> None:
    check.sweep(surface, "company", sweeps.sizes(surface))


def test_sweep_huge(check: Check, surface: Surface) -> None:
    check.sweep(surface, "pixels", sweeps.huge(surface))


def test_sweep_frames(check: Check, surface: Surface) -> None:
    check.sweep(surface, "pixels", sweeps.frames(surface))


def test_sweep_batches(check: Check, surface: Surface) -> None:
    check.sweep(surface, "company", sweeps.batches(surface))


def test_sweep_layouts(check: Check, surface: Surface) -> None:
    check.sweep(surface, "rows", sweeps.layouts(surface))


def test_sweep_data_files(check: Check, surface: Surface) -> None:
    check.sweep(surface, "rows", sweeps.data_files(surface))


def test_sweep_operations(check: Check, surface: Surface) -> None:
    check.sweep(surface, "company", sweeps.operations(surface))


def test_sweep_conversations(check: Check, surface: Surface) -> None:
    check.sweep(surface, "tokens", sweeps.conversations(surface))


def test_sweep_limits(check: Check, surface: Surface) -> None:
    check.sweep(surface, "limits", sweeps.limits(surface))


def _whether_the_form_loads(outcome: ScenarioResult) -> Iterator[tuple[str, str]]:
    """Say whether the form loads, from the first two rows: a plain name, and one with a space."""
    plain, spaced = (0, 0) in outcome.passed, (1, 0) in outcome.passed
    if outcome.rows and outcome.scenario.rows[0].images:
        form = outcome.scenario.rows[0].images[0].form
        yield f"form/{form}", "loads" if spaced else "plain names only" if plain else "fails"


def _policies(outcome: ScenarioResult) -> Iterator[tuple[str, str]]:
    for (row, _), passed in outcome.passed.items() if outcome.scenario.rows[0].images else ():
        picture = outcome.scenario.rows[row].images[0]
        # Only on noise does each policy give other pixels than the rest.
        is_telling = picture.content == "noise" and picture.extra == "none"
        for topic, policy in passed.policy if is_telling else ():
            yield f"{topic}/{FORMS[picture.form].family}", policy
