"""Whole jobs, through each framework's own trainer. The judge applies every law at each stage."""

import pytest

from pixelproof.strategies.training_jobs import standard_job


@pytest.mark.job("steps")
def test_job_steps(pixelproof, target, surface):
    """Rows of every shape are served in two steps of several updates, and then validated."""
    pixelproof.check(target, surface, standard_job("steps", surface)).assert_ok()


@pytest.mark.job("static")
def test_job_static(pixelproof, target, surface):
    """In padded micro-batches of a fixed size, each pass gives a row the same log-probs."""
    pixelproof.check(target, surface, standard_job("static", surface)).assert_ok()


@pytest.mark.job("media")
def test_job_media(pixelproof, target, surface):
    """Rows of text, of images and of clips share their batches, for two epochs."""
    pixelproof.check(target, surface, standard_job("media", surface)).assert_ok()


@pytest.mark.job("media-ranks")
def test_job_media_ranks(pixelproof, target, surface):
    """Two ranks stay in step, though their micro-batches have different media."""
    pixelproof.check(target, surface, standard_job("media-ranks", surface)).assert_ok()


@pytest.mark.job("uneven")
def test_job_uneven(pixelproof, target, surface):
    """A batch that the mini-batch and the workers do not divide loses only what is declared."""
    pixelproof.check(target, surface, standard_job("uneven", surface)).assert_ok()


@pytest.mark.job("equal-lengths")
def test_job_equal_lengths(pixelproof, target, surface):
    """Rows that all have the same length are trained on like any others."""
    pixelproof.check(target, surface, standard_job("equal-lengths", surface)).assert_ok()


@pytest.mark.job("bad-rows")
def test_job_bad_rows(pixelproof, target, surface):
    """A corrupt row or an overlong one may be lost, and harms no other row."""
    pixelproof.check(target, surface, standard_job("bad-rows", surface)).assert_ok()


@pytest.mark.job("resumed-after-epoch")
def test_job_resumed_after_epoch(pixelproof, target, surface):
    """A job with LoRA that is stopped after an epoch serves each row again in the next."""
    pixelproof.check(target, surface, standard_job("resumed-after-epoch", surface)).assert_ok()


@pytest.mark.job("resumed-within-epoch")
def test_job_resumed_within_epoch(pixelproof, target, surface):
    """A job that is stopped within an epoch goes on with the rows that it has not served."""
    pixelproof.check(target, surface, standard_job("resumed-within-epoch", surface)).assert_ok()


@pytest.mark.job("sequence-parallel")
def test_job_sequence_parallel(pixelproof, target, surface):
    """Images and clips stay on their tokens when two ranks split each row, with fused kernels."""
    pixelproof.check(target, surface, standard_job("sequence-parallel", surface)).assert_ok()


@pytest.mark.job("tensor-parallel")
def test_job_tensor_parallel(pixelproof, target, surface):
    """Two ranks that split the weights each get every image, a photo among them."""
    pixelproof.check(target, surface, standard_job("tensor-parallel", surface)).assert_ok()


@pytest.mark.job("asynchronous")
def test_job_asynchronous(pixelproof, target, surface):
    """A rollout keeps its images and clips when it is interrupted, and at the teacher."""
    pixelproof.check(target, surface, standard_job("asynchronous", surface)).assert_ok()


@pytest.mark.job("turns")
def test_job_turns(pixelproof, target, surface):
    """Each turn of an agent has the images that its tool has sent so far, a photo among them."""
    pixelproof.check(target, surface, standard_job("turns", surface)).assert_ok()


@pytest.mark.job("guided")
def test_job_guided(pixelproof, target, surface):
    """On two ranks, a model that draws has each sample's image, also with a negative prompt."""
    pixelproof.check(target, surface, standard_job("guided", surface)).assert_ok()


@pytest.mark.job("unguided")
def test_job_unguided(pixelproof, target, surface):
    """A sample keeps its image when the steps of a replay are tiled into one batch."""
    pixelproof.check(target, surface, standard_job("unguided", surface)).assert_ok()


@pytest.mark.job("repeats")
def test_job_repeats(pixelproof, target, surface):
    """Rows that share their instruction, and every other one its size, keep their own images."""
    pixelproof.check(target, surface, standard_job("repeats", surface)).assert_ok()


@pytest.mark.job("guided-on-one-rank")
def test_job_guided_on_one_rank(pixelproof, target, surface):
    """A model that draws has each sample's image, of any shape, also with a negative prompt."""
    pixelproof.check(target, surface, standard_job("guided-on-one-rank", surface)).assert_ok()


@pytest.mark.job("unguided-on-two-ranks")
def test_job_unguided_on_two_ranks(pixelproof, target, surface):
    """On two ranks, a sample keeps its image when the steps of a replay are tiled."""
    pixelproof.check(target, surface, standard_job("unguided-on-two-ranks", surface)).assert_ok()


@pytest.mark.job
def test_job_random(pixelproof, target, surface, random_jobs):
    """A row's log-probs follow its own tokens and images alone, whatever the settings."""
    pixelproof.check(target, surface, random_jobs).assert_ok()
