"""The names of the laws, and the kinds of violation that belong to each."""

from typing import Literal, get_args

Law = Literal[
    "pixels",
    "rows",
    "form",
    "company",
    "repeat",
    "bad rows",
    "tokens",
    "limits",
    "rollout",
    "model",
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
    "log-probs-differ",
    "input-missing",
    "tensors-malformed",
]

# After these, nothing of a row is compared.
STOPPING: tuple[Kind, ...] = ("crash", "hang", "refused", "row-dropped", "tensors-malformed")
# What a name or a spelling can cause that a framework does not understand.
NOT_LOADED: tuple[Kind, ...] = ("crash", "row-dropped")
MISREAD: tuple[Kind, ...] = (*NOT_LOADED, "wrong-image")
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
    "log-probs-differ": "model",
    "input-missing": "tokens",
    "tensors-malformed": "tokens",
}
