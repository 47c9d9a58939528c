"""Whole scenarios, drawn to suit one surface."""

from bisect import bisect
from collections.abc import Collection, Sequence
from itertools import accumulate
from math import ceil
from typing import Any, get_args

from hypothesis import strategies as st
from msgspec.structs import replace

from pixelproof.api.errors import check_choice
from pixelproof.api.forms import FEATURE_FAMILIES, FORMS
from pixelproof.api.scenario import Clip, Row, Scenario, Size, pixels_in
from pixelproof.api.surface import USUAL_CROWD, Chat, Surface
from pixelproof.staging.applicability import WINDOWS, can_store
from pixelproof.strategies.aspects import Again, Aspect, check_aspects
from pixelproof.strategies.choices import Choose, seeded_by, strategy_of
from pixelproof.strategies.names import choose_name
from pixelproof.strategies.random_clips import choose_clip, choose_template
from pixelproof.strategies.random_images import (
    SIZE_CLASSES,
    every_decoy,
    on_grid_sizes,
    uniform_sizes,
)
from pixelproof.strategies.random_rows import choose_operations, choose_rows

# Each scenario varies these aspects with this chance, in percent. Were they always on, a defect
# in one would take every call down, and hide the rest.
_CHANCES: dict[Aspect, int] = {
    "names": 50,
    "sizes": 50,
    "looks": 50,
    "texts": 50,
    "contents": 50,
    "operations": 50,
    "tools": 50,
    "messages": 33,
    "agents": 33,
    "many-images": 33,
    "forms": 33,
    "shards": 33,
    "text-only": 20,
    "sharing": 25,
    "uniform": 25,
    "turns": 20,
    "options": 20,
    "drives": 20,
    "text-files": 20,
    "data-names": 12,
    "inline": 12,
    "clips": 50,
    "any-role": 12,
}
_FEW_ROWS = (1, 2, 3, 6)
_SHARES_OF_A_CROWD = (3 / 8, 1 / 2, 1 / 2, 3 / 4, 3 / 4, 1)
CROWD_PIXELS = 2_000_000  # the most in a large scenario, to bound memory and scratch space


def scenarios(
    surface: Surface,
    *,
    vary: Collection[Aspect] = (),
    again: Sequence[Again | str] = ("",),
    drives: int = 1,
) -> st.SearchStrategy[Scenario]:
    """Draw a scenario in which `vary` always varies, and the other aspects now and then.

    `again` lists the second trials to choose from: those of `Again`, or the name of a form.
    """
    check_aspects(vary)
    for second in again:
        check_choice("a second trial", second, (*get_args(Again), *FORMS))
    always = {*vary} if surface.takes_images else {*vary, "clips"}
    fixed = _fixed_aspects(surface, drives)
    return strategy_of(
        lambda choose: _choose_scenario(choose, surface, always, fixed, tuple(again))
    )


def _choose_scenario(
    choose: Choose, surface: Surface, vary: set[Aspect], fixed: set[str], again: Sequence[str]
) -> Scenario:
    by_chance = {aspect for aspect, odds in _CHANCES.items() if choose(range(100)) >= 100 - odds}
    varied = {aspect for aspect in by_chance | vary if aspect not in fixed}
    container = choose((surface.containers[0], *surface.containers))
    claimed = forms_for(surface, container)
    forms = _choose_forms(choose, claimed, several="forms" in varied)
    in_use, template = forms, None
    if surface.video and "clips" in varied:
        varied -= {"inline"}  # clips are not tried as content parts
        storage = choose((surface.video.storages[0], *surface.video.storages))
        claimed = forms_for(surface, container, Clip(storage))
        template = choose_template(choose, surface.video, storage, claimed, varied)
        in_use = (template.form,)  # a second trial changes the form of the clips
    second = choose(again)
    if second == "form":
        others = tuple(form for form in claimed if (form,) != in_use)
        [second] = _choose_forms(choose, others or claimed, several=False)
    sizes: Sequence[Size] = [choose(on_grid_sizes(surface) + SIZE_CLASSES["off-grid"][:2])]
    counts: Sequence[int] = ()
    if "uniform" in varied:  # much code has a fast path for rows that are alike in one respect
        sizes = choose(list(uniform_sizes(choose(on_grid_sizes(surface)[1:5])).values()))
        counts = [choose((1, 2, 3)) if "many-images" in varied else 1]
        varied -= {"sizes", "texts"}
    # Many rows share the cost of one call. That gains little if each image needs a request.
    fetched = all(map(_is_fetched, forms)) or _is_fetched(second)
    crowd = min(surface.crowd, USUAL_CROWD) if fetched else surface.crowd
    count = choose((*_FEW_ROWS, *(ceil(crowd * share) for share in _SHARES_OF_A_CROWD)))
    if template:
        rows = _choose_rows_with_clips(seeded_by(choose), surface, template, forms, varied, sizes)
    elif count in _FEW_ROWS:
        # A large image costs a hundred small ones, and as much again in each row padded to it.
        rows = choose_rows(choose, count, forms, {*varied, "large"}, sizes, counts)
    else:
        # A large batch of rows that may all be refused shows no more than a few of them do.
        refused = {limit.when for limit in surface.limits if limit.refusal}
        in_crowd = {aspect for aspect in varied if aspect in vary or aspect not in refused}
        counts = counts if "many-images" in in_crowd else [1 for _ in counts]
        rows = _cut_to_size(choose_rows(seeded_by(choose), count, forms, in_crowd, sizes, counts))
    scenario = Scenario(
        rows=rows,
        container=container,
        shards=choose((2, 3)) if "shards" in varied else 1,
        operations=choose_operations(choose, surface.operations) if "operations" in varied else (),
        again=second,
        inline="inline" in varied,
        **_choose_data_file(choose, varied),
    )
    if count in _FEW_ROWS:
        return scenario
    # Each decoy data file contains the rows once more.
    return replace(scenario, rows=_cut_to_size(rows, copies=1 + len(scenario.data_decoys)))


def _choose_rows_with_clips(
    choose: Choose,
    surface: Surface,
    template: Clip,
    forms: tuple[str, ...],
    vary: set[Aspect],
    sizes: Sequence[Size],
) -> tuple[Row, ...]:
    """Choose a few rows, since a clip costs as much as many images. Most have just one clip."""
    video = surface.video
    assert video
    images, clips = [0], [1, 1]
    if any(limit.refusal for limit in surface.limits) or not video.images:
        # Such a surface may refuse a batch whose rows differ in what they contain.
        images = [choose((0, 1)) if video.images else 0]
    else:
        images += [0, 1, 2] if "many-images" in vary else []
        clips += [2, 3, 0] if "many-images" in vary else [0] if "text-only" in vary else []

    def choose_clips() -> tuple[Clip, ...]:
        return tuple(choose_clip(choose, video, template, vary) for _ in range(choose(clips)))

    count = choose((1, 1, 2, 3, min(surface.crowd, 16) // 2))
    return choose_rows(choose, count, forms, vary, sizes, images, choose_clips)


def _fixed_aspects(surface: Surface, drives: int) -> set[str]:
    """Return the aspects that this surface cannot vary.

    A limit rules one out where it names just the trait of that name, such as `many-images`.
    """
    fixed = {limit.when for limit in surface.limits if limit.excludes and not limit.versions}
    possible: dict[str, object] = {
        "options": surface.resize_options,
        "operations": surface.operations,
        "drives": drives > 1,
        "clips": surface.video,
        **{kind: kind in surface.chat for kind in get_args(Chat)},
    }
    return fixed | {aspect for aspect, can_vary in possible.items() if not can_vary}


def _cut_to_size(crowd: tuple[Row, ...], copies: int = 1) -> tuple[Row, ...]:
    fitting = bisect(list(accumulate(map(pixels_in, crowd))), CROWD_PIXELS // copies)
    return crowd[: max(fitting, 1)]


def _is_fetched(form: str) -> bool:
    return form in FORMS and FORMS[form].family == "http"


def families_for(surface: Surface, clip: Clip | None = None) -> tuple[str, ...]:
    """List the families of forms that the surface claims: for images, or for such a clip."""
    return surface.video.forms_of(clip.storage) if clip and surface.video else surface.forms


def forms_for(surface: Surface, container: str, clip: Clip | None = None) -> tuple[str, ...]:
    """List the forms of those families that this platform and container can give.

    Advisory forms are tried on images only.
    """
    return tuple(
        name
        for family in families_for(surface, clip)
        for name, form in FORMS.items()
        if form.family == family
        and can_store(container, name)
        and (WINDOWS or not form.windows_only)
        and not (clip and form.advisory)
    )


def _choose_forms(choose: Choose, forms: tuple[str, ...], *, several: bool) -> tuple[str, ...]:
    """Choose one form or several. The family comes first, or the many URIs would dominate."""
    families = tuple(dict.fromkeys(FORMS[form].family for form in forms))
    family = choose(families)
    if not several:
        own = tuple(form for form in forms if FORMS[form].family == family)
        return (choose(tuple(form for form in own if not FORMS[form].advisory)),)
    featured = family in FEATURE_FAMILIES
    mixable = [family for family in families if (family in FEATURE_FAMILIES) == featured]
    # Some of them, so that one which mixes badly does not hide how the others mix.
    some = [aspect for aspect in mixable if choose((True, False))]
    return tuple(form for form in forms if FORMS[form].family in (some if some[1:] else mixable))


def _choose_data_file(choose: Choose, vary: Collection[Aspect]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if "text-files" in vary:
        fields[choose(("crlf", "bom", "legacy_locale"))] = True
    if "data-names" in vary:
        name, folder = choose_name(choose, as_folder=True)[:60], choose(("split", None))
        folder = folder or choose_name(choose, as_folder=True)
        fields |= {
            "data_name": name,
            "data_folder": folder,
            "data_decoys": every_decoy(folder, name),
        }
    return fields
