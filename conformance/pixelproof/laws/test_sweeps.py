"""Every class of input, on every surface, before anything is left to chance."""

from collections.abc import Iterator

from pixelproof.core.forms import FORMS
from pixelproof.core.surface import Surface
from pixelproof.engine.probe import Outcome
from pixelproof.laws.trial import Trial
from pixelproof.strategies import sweeps


def test_sweep_names(trial: Trial, surface: Surface) -> None:
    trial.sweep(surface, "form", sweeps.names(surface, trial.drives), _whether_the_form_loads)


def test_sweep_looks(trial: Trial, surface: Surface) -> None:
    trial.sweep(surface, "pixels", sweeps.looks(surface), _policies)


def test_sweep_sizes(trial: Trial, surface: Surface) -> None:
    trial.sweep(surface, "company", sweeps.sizes(surface))


def test_sweep_layouts(trial: Trial, surface: Surface) -> None:
    trial.sweep(surface, "rows", sweeps.layouts(surface))


def test_sweep_data_files(trial: Trial, surface: Surface) -> None:
    trial.sweep(surface, "rows", sweeps.data_files(surface))


def test_sweep_operations(trial: Trial, surface: Surface) -> None:
    trial.sweep(surface, "company", sweeps.operations(surface))


def _whether_the_form_loads(outcome: Outcome) -> Iterator[tuple[str, str]]:
    """The first two rows of the sweep have a plain name, and one with a space."""
    plain, spaced = (0, 0) in outcome.passed, (1, 0) in outcome.passed
    if outcome.rows:
        form = outcome.scenario.rows[0].images[0].form
        yield f"form/{form}", "loads" if spaced else "plain names only" if plain else "fails"


def _policies(outcome: Outcome) -> Iterator[tuple[str, str]]:
    for (row, _), reading in outcome.passed.items():
        picture = outcome.scenario.rows[row].images[0]
        for topic, policy in reading:
            yield f"{topic}/{FORMS[picture.form].family}", policy
