"""Take a known defect's trigger out of a scenario, to see what is wrong without it.

Two known defects on one image can give a symptom in a form that neither entry lists.
`runner/excuses.py` then tries each trigger alone. And a known crash can hide another fault of its
job, which `runner/scenario_runner.py` then runs again without the settings that trigger the crash.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

from msgspec.structs import replace

from pixelproof.api.conditions import meets, parse_condition
from pixelproof.api.scenario import CONTROL, Clip, Picture, Row, Scenario
from pixelproof.api.scenario_parts import map_clips, map_pictures
from pixelproof.checks.violation import Violation
from pixelproof.known.defects import Defect

Removal = Callable[[Scenario], Scenario]


def _resetting(*names: str) -> Removal:
    """Make the removal that sets these fields back, in the scenario and in all its parts."""

    def reset(value: Any, plain: Any) -> Any:
        own = (name for name in names if name in value.__struct_fields__)
        return replace(value, **{name: getattr(plain, name) for name in own})

    def remove(scenario: Scenario) -> Scenario:
        scenario = map_pictures(scenario, lambda picture: reset(picture, Picture()))
        scenario = map_clips(scenario, lambda clip: reset(clip, Clip()))
        rows = tuple(reset(row, Row()) for row in scenario.rows)
        training = reset(scenario.training, CONTROL.training)
        return replace(reset(scenario, CONTROL), rows=rows, training=training)

    return remove


def _without_host(scenario: Scenario) -> Scenario:
    def plain(item: Any) -> Any:
        return replace(item, form="uri") if item.form == "uri-localhost" else item

    again = "uri" if scenario.again == "uri-localhost" else scenario.again
    return replace(map_clips(map_pictures(scenario, plain), plain), again=again)


def _without_repeats(scenario: Scenario) -> Scenario:
    def numbered(at: int, row: Row) -> Row:
        messages = tuple(
            replace(message, content=f"{message.content}{at}") for message in row.messages
        )
        return replace(row, text=f"{row.text}{at}", messages=messages)

    return replace(scenario, rows=tuple(numbered(*pair) for pair in enumerate(scenario.rows)))


_REMOVALS: dict[str, Removal] = {
    "escapes like-a-url": _resetting("name", "folder", "decoys"),
    "form:uri-localhost": _without_host,
    "alpha exif extra:bad-exif": _resetting("mode", "format", "extra", "orientation"),
    "narrow thin photo heavy off-double-grid mixed-sizes mixed-clip-sizes": _resetting("size"),
    "max-pixels resize-to": _resetting("max_pixels", "resize_to"),
    "over-2-frames three-frames": _resetting(
        "frames", "take_frames", "take_rate", "max_frames", "section"
    ),
    "truncated-clip truncated-bytes": _resetting("damage"),
    "overwritten": _resetting("overwrites"),
    "repeated-turn": _without_repeats,
    "blank:none blank:absent": _resetting("blank"),
    "length-limit overlong": _resetting("again"),
    "inline": _resetting("inline"),
    "shards": _resetting("shards"),
    "legacy-locale": _resetting("legacy_locale"),
    "data-glob data-variable data-double-colon": _resetting(
        "data_name", "data_folder", "data_decoys"
    ),
    "two-ranks": _resetting("ranks"),
    "uneven-mini-batches": _resetting("mini_batch"),
}
_BY_TRAIT = {trait: removal for traits, removal in _REMOVALS.items() for trait in traits.split()}
_SETTING_BY_TRAIT = {
    "uneven-mini-batches": "mini_batch",
    "two-ranks": "ranks",
    "equal-lengths": "equal_answers",
    "set": "overrides",
}


def removals_for(defect: Defect, violation: Violation) -> Iterator[Removal]:
    """Yield what takes the defect's trigger from the violation's input, if it has that trigger."""
    if meets(violation.traits, defect.when):
        for test in (test for term in parse_condition(defect.when) for test in term):
            is_present = not test.negated and any(map(test.is_true, violation.traits))
            if is_present and test.trait in _BY_TRAIT:
                yield _BY_TRAIT[test.trait]


def one_trigger_each(scenario: Scenario, removals: Iterable[Removal]) -> list[Scenario]:
    """Return the scenario without any of the triggers, and then with each one alone."""
    every = list(dict.fromkeys(removals))
    if len(every) < 2:
        return []
    choices = ([other for other in every if other is not kept] for kept in (None, *every))
    return [reduce(lambda done, remove: remove(done), chosen, scenario) for chosen in choices]


def without_settings_of(defect: Defect, scenario: Scenario) -> Scenario:
    """Set back those settings of a training job that trigger the defect."""
    tests = (test for term in parse_condition(defect.when) for test in term if not test.negated)
    traits = {test.trait.partition(":")[0] for test in tests}
    settings = (name for trait, name in _SETTING_BY_TRAIT.items() if trait in traits)
    return _resetting(*settings)(scenario)
