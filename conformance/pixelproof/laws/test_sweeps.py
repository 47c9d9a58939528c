"""Every class of input, on every surface, before anything is left to chance."""

import pytest

from pixelproof.laws.behaviours import decoding_policies, whether_the_form_loads
from pixelproof.strategies import prompt_sweeps, sweeps
from pixelproof.strategies.request_sweep import model_requests


@pytest.mark.sweep("names", law="form", quick=True, behaviours=whether_the_form_loads)
def test_sweep_names(pixelproof, target, surface, drives):
    """Each awkward file name loads its own pixels, in each form."""
    pixelproof.check(target, surface, sweeps.names(surface, drives)).assert_ok()


@pytest.mark.sweep("paths", law="rows")
def test_sweep_paths(pixelproof, target, surface):
    """A path may lead through `.`, `..` and symbolic links."""
    pixelproof.check(target, surface, sweeps.paths(surface)).assert_ok()


@pytest.mark.sweep("looks", law="pixels", behaviours=decoding_policies)
def test_sweep_looks(pixelproof, target, surface):
    """Each mode, format and rotation keeps its pixels."""
    pixelproof.check(target, surface, sweeps.looks(surface)).assert_ok()


@pytest.mark.sweep("sizes", law="company", quick=True)
def test_sweep_sizes(pixelproof, target, surface):
    """Each size arrives beside all the others, and with each resize option."""
    pixelproof.check(target, surface, sweeps.sizes(surface)).assert_ok()


@pytest.mark.sweep("huge", law="pixels")
def test_sweep_huge(pixelproof, target, surface):
    """A 4K screenshot, a 12-megapixel photo and a very long clip arrive."""
    pixelproof.check(target, surface, sweeps.huge(surface)).assert_ok()


@pytest.mark.sweep("frames", law="pixels", needs=lambda surface: surface.video, quick=True)
def test_sweep_frames(pixelproof, target, surface):
    """Each frame of a clip arrives, in order, at each length and rate."""
    pixelproof.check(target, surface, sweeps.frames(surface)).assert_ok()


@pytest.mark.sweep("batches", law="company")
def test_sweep_batches(pixelproof, target, surface):
    """Rows that are alike, or that share their images, are kept apart."""
    pixelproof.check(target, surface, sweeps.batches(surface)).assert_ok()


@pytest.mark.sweep("layouts", law="rows")
def test_sweep_layouts(pixelproof, target, surface):
    """Text-only rows, many images, mixed forms and corrupt files lose no other row."""
    pixelproof.check(target, surface, sweeps.layouts(surface)).assert_ok()


@pytest.mark.sweep("data-files", law="rows")
def test_sweep_data_files(pixelproof, target, surface):
    """Each kind of data file is read, as people save it and under each awkward name."""
    pixelproof.check(target, surface, sweeps.data_files(surface)).assert_ok()


@pytest.mark.sweep("operations", law="company")
def test_sweep_operations(pixelproof, target, surface):
    """Each batch operation acts as it would on a list."""
    pixelproof.check(target, surface, sweeps.operations(surface)).assert_ok()


@pytest.mark.sweep("conversations", law="tokens", needs=lambda surface: surface.chat)
def test_sweep_conversations(pixelproof, target, surface):
    """An image keeps its place in a chat, in a tool's reply and in an agent's turns."""
    pixelproof.check(target, surface, prompt_sweeps.conversations(surface)).assert_ok()


@pytest.mark.sweep("requests", law="company", needs=lambda surface: surface.layer == "model")
def test_sweep_requests(pixelproof, target, surface):
    """Each sample of a request gets its own row's image, whatever the other rows are like."""
    pixelproof.check(target, surface, model_requests(surface)).assert_ok()


@pytest.mark.sweep("limits", law="limits", needs=lambda surface: surface.overlong)
def test_sweep_limits(pixelproof, target, surface):
    """A length limit keeps exactly the rows that fit."""
    pixelproof.check(target, surface, prompt_sweeps.limits(surface)).assert_ok()
