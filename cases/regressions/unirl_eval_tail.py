"""The prompt-enhancer and unified-model trainers leave out the last short batch of an evaluation.

Versions: unirl 0.2.0
Expected: Each trainer scores all 3 prompts at a batch size of 2.
Actual:   AssertionError: of 3 prompts, scored {'PETrainer': 2, 'UnifiedModelTrainer': 2}
"""

from types import SimpleNamespace

import torch
from unirl.data.data_source import DefaultDataSource
from unirl.trainer.pe import PETrainer
from unirl.trainer.unified_model import UnifiedModelTrainer


def prompts_scored_by(kind):
    prompts = set()

    def score_and_attach(sample):
        prompts.update(sample.parts[0].primitives["text"].texts)
        sample.parts[-1].rewards = torch.ones(sample.batch_size)
        return sample

    trainer = object.__new__(kind)
    trainer.batch_size, trainer._single_engine = 2, True
    # Nothing is generated: the prompts go to the scorer as they are.
    trainer._build_request_sample = trainer.run_rollout = lambda sample, *_, **__: sample
    trainer.rollout = SimpleNamespace(generate=trainer.run_rollout)
    scorers = [("reward", SimpleNamespace(score_and_attach=score_and_attach))]
    trainer._eval_pass(DefaultDataSource(args=None), 3, scorers, eval_sp={}, step=0)
    return prompts


def test_each_prompt_is_evaluated():
    trainers = PETrainer, UnifiedModelTrainer

    counts = {kind.__name__: len(prompts_scored_by(kind)) for kind in trainers}

    assert set(counts.values()) == {3}, f"of 3 prompts, scored {counts}"


if __name__ == "__main__":
    test_each_prompt_is_evaluated()
