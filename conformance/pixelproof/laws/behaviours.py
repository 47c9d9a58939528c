"""What a sweep notes beside its findings, for the reports' table of behaviours."""

from collections.abc import Iterator

from pixelproof.api.forms import FORMS
from pixelproof.runner.scenario_runner import ScenarioResult


def whether_the_form_loads(result: ScenarioResult) -> Iterator[tuple[str, str]]:
    """Say whether the form loads, from the first two rows: a plain name, and one with a space."""
    plain, spaced = (0, 0) in result.passed, (1, 0) in result.passed
    if result.rows and result.scenario.rows[0].images:
        form = result.scenario.rows[0].images[0].form
        yield f"form/{form}", "loads" if spaced else "plain names only" if plain else "fails"


def decoding_policies(result: ScenarioResult) -> Iterator[tuple[str, str]]:
    """Say what became of alpha, EXIF rotation and 16 bits."""
    for (row, _), passed in result.passed.items() if result.scenario.rows[0].images else ():
        picture = result.scenario.rows[row].images[0]
        # Only on noise does each policy give other pixels than the rest.
        is_telling = picture.content == "noise" and picture.extra == "none"
        for topic, policy in passed.policy if is_telling else ():
            yield f"{topic}/{FORMS[picture.form].family}", policy
