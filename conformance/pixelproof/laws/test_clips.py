"""Every class of clip, on every surface that takes clips. The laws' searches follow."""

from pixelproof.laws.checks import Check
from pixelproof.model.surface import Surface
from pixelproof.strategies import clip_sweeps


def test_sweep_clip_frames(check: Check, surface: Surface) -> None:
    check.sweep(surface, "pixels", clip_sweeps.frames(surface))


def test_sweep_clip_sizes(check: Check, surface: Surface) -> None:
    check.sweep(surface, "pixels", clip_sweeps.sizes(surface))


def test_sweep_clip_names(check: Check, surface: Surface) -> None:
    check.sweep(surface, "form", clip_sweeps.names(surface))


def test_sweep_clip_layouts(check: Check, surface: Surface) -> None:
    check.sweep(surface, "rows", clip_sweeps.layouts(surface))


def test_sweep_clip_operations(check: Check, surface: Surface) -> None:
    check.sweep(surface, "company", clip_sweeps.operations(surface))


def test_sweep_clip_limits(check: Check, surface: Surface) -> None:
    check.sweep(surface, "limits", clip_sweeps.limits(surface))
