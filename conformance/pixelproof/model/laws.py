"""The names of the laws, and the kinds of violation that belong to each."""

from typing import Literal, get_args

Law = Literal[
    "pixels", "rows", "form", "company", "repeat", "bad rows", "tokens", "limits", "rollout"
]
Kind = Literal[
    "crash",
    "hang",
    "refused",
    "row-dropped",
    "row-added",
    "text-changed",
    "pixels-missing",
    "image-added",
    "wrong-image",
    "resized",
    "pixels-changed",
    "padded",
    "row-moved",
    "company-dependent",
    "form-dependent",
    "input-mutated",
    "unrepeatable",
    "reward-changed",
    "tokens-mismatch",
    "image-moved",
    "positions-wrong",
    "overlong-kept",
    "rollout-differs",
    "frames-changed",
    "timing-wrong",
]

LAWS: tuple[Law, ...] = get_args(Law)
LAW_BY_KIND: dict[Kind, Law] = {
    "crash": "rows",
    "hang": "rows",
    "refused": "rows",
    "row-dropped": "rows",
    "row-added": "rows",
    "text-changed": "rows",
    "pixels-missing": "rows",
    "image-added": "rows",
    "reward-changed": "rows",
    "wrong-image": "pixels",
    "resized": "pixels",
    "pixels-changed": "pixels",
    "padded": "company",
    "row-moved": "company",
    "company-dependent": "company",
    "form-dependent": "form",
    "input-mutated": "repeat",
    "unrepeatable": "repeat",
    "tokens-mismatch": "tokens",
    "image-moved": "tokens",
    "positions-wrong": "tokens",
    "overlong-kept": "limits",
    "rollout-differs": "rollout",
    "frames-changed": "pixels",
    "timing-wrong": "tokens",
}
