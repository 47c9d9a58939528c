"""Rows, batch operations and whole scenarios."""

from bisect import bisect
from collections.abc import Collection, Sequence
from itertools import accumulate
from math import ceil
from typing import Any, get_args

from hypothesis import strategies as st

from pixelproof.core.forms import FEATURE_FAMILIES, FORMS
from pixelproof.core.scenario import (
    PLAIN,
    Blank,
    Operation,
    OperationName,
    Row,
    Scenario,
    weights,
)
from pixelproof.core.standing import WINDOWS, can_hold, keep
from pixelproof.core.surface import CROWD_PIXELS, USUAL_CROWD, Size, Surface
from pixelproof.strategies.choices import Choose, by_dice, by_hypothesis
from pixelproof.strategies.images import (
    NAMES,
    PICTURE_ASPECTS,
    SIZE_CLASSES,
    choose_picture,
    every_decoy,
)
from pixelproof.strategies.names import stem

TEXTS = (
    "Describe it.",
    "描述这张图片。",
    "Qu'y a-t-il à côté ?",
    'Say "50%" 🙂',
    "One\ntwo\u2028three",
)
ROW_ASPECTS = (*PICTURE_ASPECTS, "many-images", "text-only", "texts", "turns")
# A scenario turns each of these on with this chance. Were they always on, a defect in one
# would take every call down, and hide the rest.
_CHANCES = {
    **dict.fromkeys(("names", "sizes", "looks", "texts"), 1 / 2),
    **dict.fromkeys(("many-images", "forms", "shards"), 1 / 3),
    **dict.fromkeys(("text-only", "turns", "options", "drives", "text-files"), 1 / 5),
    "data-names": 1 / 8,
}
_NUMBERS = st.lists(st.integers(0, 99), max_size=6).map(tuple)
_FEW = (1, 2, 3, 6)
_EIGHTHS_OF_A_CROWD = (3, 4, 4, 6, 6, 8)


def forms_for(surface: Surface, container: str) -> tuple[str, ...]:
    """Every form that the surface claims, and this platform and container can give it."""
    return tuple(
        name
        for family in surface.forms
        for name, form in FORMS.items()
        if form.family == family
        and can_hold(container, name)
        and (WINDOWS or not form.windows_only)
    )


def _choose_row(
    choose: Choose, number: int, forms: tuple[str, ...], vary: Collection[str], size: Size
) -> Row:
    counts = (1, 1) + (2, 3) * ("many-images" in vary) + (0,) * ("text-only" in vary)
    count = choose(counts)
    text = choose(TEXTS) if "texts" in vary else TEXTS[0]
    shared = "turns" in vary and choose((False, True, True))
    return Row(
        images=tuple(choose_picture(choose, forms, vary, size) for _ in range(count)),
        text=text if shared else f"{text} {number}",
        blank="empty" if count else choose(get_args(Blank)),
        follows="turns" in vary and choose((False, True)),
    )


def _choose_rows(
    choose: Choose, count: int, forms: tuple[str, ...], vary: Collection[str], size: Size
) -> tuple[Row, ...]:
    return tuple(_choose_row(choose, number, forms, vary, size) for number in range(count))


def _thinned(crowd: Scenario) -> Scenario:
    return keep(crowd, range(bisect(list(accumulate(weights(crowd))), CROWD_PIXELS) or 1))


def _is_fetched(form: str) -> bool:
    return form in FORMS and FORMS[form].family == "http"


@st.composite
def rows(
    draw: st.DrawFn,
    *,
    count: int = 8,
    forms: Sequence[str] = (PLAIN,),
    vary: Collection[str] = ROW_ASPECTS,
    size: Size = (56, 56),
) -> tuple[Row, ...]:
    """`count` rows. `vary` takes what `pictures` does, many-images, text-only, texts and turns."""
    return _choose_rows(by_hypothesis(draw), count, tuple(forms), vary, size)


def batch_operations(
    *, names: Sequence[str] = get_args(OperationName)
) -> st.SearchStrategy[tuple[Operation, ...]]:
    """One to four operations, to be applied in turn."""
    operation = st.builds(Operation, st.sampled_from(tuple(names)), _NUMBERS)
    return st.lists(operation, min_size=1, max_size=4).map(tuple)


def _choose_forms(choose: Choose, forms: tuple[str, ...], several: bool) -> tuple[str, ...]:
    """A family first, so that the many spellings of a URI do not crowd out the rest."""
    families = tuple(dict.fromkeys(FORMS[form].family for form in forms))
    family = choose(families)
    if not several:
        own = tuple(form for form in forms if FORMS[form].family == family)
        return (choose(tuple(form for form in own if not FORMS[form].advisory)),)
    featured = family in FEATURE_FAMILIES
    mixable = [each for each in families if (each in FEATURE_FAMILIES) == featured]
    # Some of them, so that one which mixes badly does not hide how the others mix.
    some = [each for each in mixable if choose((True, False))]
    return tuple(form for form in forms if FORMS[form].family in (some if some[1:] else mixable))


def _choose_data_file(choose: Choose, vary: Collection[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if "text-files" in vary:
        fields[choose(("crlf", "bom", "legacy_locale"))] = True
    if "data-names" in vary:
        name, folder = stem(choose(NAMES))[:60], choose(("split", None))
        folder = folder or stem(choose(NAMES))
        fields |= {
            "data_name": name,
            "data_folder": folder,
            "data_decoys": every_decoy(folder, name),
        }
    return fields


def _cannot_vary(surface: Surface) -> set[str]:
    excluded = {limit.when for limit in surface.limits if limit.excludes and not limit.versions}
    return excluded if surface.resize_options else excluded | {"options"}


@st.composite
def scenarios(
    draw: st.DrawFn,
    surface: Surface,
    *,
    vary: Collection[str] = (),
    again: Sequence[str] = ("",),
    drives: int = 1,
) -> Scenario:
    """A scenario for `surface`, in which `vary` always varies, and other aspects now and then.

    `again` lists second trials to choose from; "form" stands for any other form.
    """
    choose = by_hypothesis(draw)
    chosen = {name for name, odds in _CHANCES.items() if choose(range(100)) >= 100 * (1 - odds)}
    varied = (chosen | set(vary)) - _cannot_vary(surface) - ({"drives"} if drives < 2 else set())
    container = choose((surface.containers[0], *surface.containers))
    claimed = forms_for(surface, container)
    forms = _choose_forms(choose, claimed, "forms" in varied)
    second = choose(tuple(again))
    if second == "form":
        [second] = _choose_forms(
            choose, tuple(f for f in claimed if (f,) != forms) or claimed, False
        )
    size = choose(SIZE_CLASSES["on-grid"] + SIZE_CLASSES["off-grid"][:2])
    operate = bool(surface.operations) and ("operations" in vary or draw(st.booleans()))
    # A larger crowd spreads the cost of a call, which is small beside a request for each image.
    fetched = all(map(_is_fetched, forms)) or _is_fetched(second)
    crowd = min(surface.crowd, USUAL_CROWD) if fetched else surface.crowd
    count = choose((*_FEW, *(ceil(crowd * n / 8) for n in _EIGHTHS_OF_A_CROWD)))
    if count in _FEW:
        # A large image costs a hundred small ones, and as much again in each row padded to it.
        in_row, varied = choose, varied | {"large"}
    else:
        # A crowd of rows that may all be refused shows no more than a few of them do.
        in_row = by_dice(draw)
        varied -= {limit.when for limit in surface.limits if limit.refusal} - set(vary)
    scenario = Scenario(
        rows=_choose_rows(in_row, count, forms, varied, size),
        container=container,
        shards=choose((2, 3)) if "shards" in varied else 1,
        operations=draw(batch_operations(names=surface.operations)) if operate else (),
        again=second,
        **_choose_data_file(choose, varied),
    )
    return scenario if count in _FEW else _thinned(scenario)
