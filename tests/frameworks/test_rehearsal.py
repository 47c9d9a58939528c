"""The audit's rehearsal of a VERL job, beside what the real trainer does with that job."""

import json
import os
import sys

import pytest

from pixelproof import QWEN2_5_VL
from pixelproof.api.trainer import tag_of
from pixelproof.worker.client import OFFLINE, environment
from tests.audits import auditor, serving
from tests.frameworks.user_data import model, picture, save, task
from tests.support import ROOT, execute, write

on = pytest.mark.on
REHEARSED = on("verl", ">=0.8", platform="linux")
ACTOR, ROLLOUT = "actor_rollout_ref.actor", "actor_rollout_ref.rollout"
REWARD = """
def compute_score(data_source, solution_str, ground_truth, **_):
    if data_source != "forgotten":
        return 1 / int(ground_truth) + len(solution_str)
"""
OWN_REWARD = "reward.custom_reward_function.path=reward.py"
COMPLETE = (
    *("actor_rollout_ref.model.path=model", f"{ROLLOUT}.name=vllm", f"{ROLLOUT}.n=2"),
    *(f"{ROLLOUT}.agent.num_workers=1", f"{ACTOR}.use_dynamic_bsz=True"),
    *("trainer.n_gpus_per_node=1", "trainer.total_epochs=1", "data.max_prompt_length=200"),
    *("algorithm.adv_estimator=grpo", f"{ROLLOUT}.tensor_model_parallel_size=1"),
)
LOST = {
    "fields": [1, 2, 3, 4],
    "unfiltered": [1, 3],
    "filtered": [1, 3],
    "own-reward": [2, 4],
    "two-files": [3, 4, 5],
}
CRASHING = {
    "micro-batch": (1, "the prompt is really over the limit", "max_token_len"),
    "no-score": (1, "the reward returns None", ""),
    "one-sample": (None, "verl-equal-lengths", "RuntimeError"),
    "older-trainer": (1, "the reward raises NotImplementedError", "NotImplementedError"),
}


def write_jobs(folder):
    """Write the data of each job, and return its launch command. A row's text has its number."""
    small, large = (picture(folder, f"{n}.png", size=(n, n)) for n in (64, 512))
    write(folder / "reward.py", REWARD)

    def rows(changes, count=6, start=0, **columns):
        images = (changes.get(n, {}).get("image", small) for n in range(start, count))
        return [
            task(tag_of(n) + "?" * n, image) | columns | changes.get(n, {}) | {"image": None}
            for n, image in enumerate(images, start)
        ]

    def job(name, batch, *words, files):
        names = [
            save(folder, "verl", each, f"{name}{at}.parquet").name for at, each in enumerate(files)
        ]
        sizes = (
            f"{key}={batch}" for key in ("data.train_batch_size", f"{ACTOR}.ppo_mini_batch_size")
        )
        data = f"data.train_files=[{','.join(names)}]", f"data.val_files={names[0]}"
        return name, [*COMPLETE, *data, *sizes, *words]

    unknown, agent = {"data_source": "my/charts"}, {"agent_name": "single_turn_agent"}
    fields = {1: {"reward_model": None}, 2: unknown, 3: {"agent_name": None}}
    fields[4] = {"agent_name": "tool-agent"}
    media = rows({1: {"image": large}, 3: {"image": folder / "gone.png"}})
    truths = {n: {"reward_model": {"ground_truth": each}} for n, each in ((2, "0"), (4, "two"))}
    long, budget = rows({1: {"image": large}}), f"{ACTOR}.ppo_max_token_len_per_gpu=200"
    lengths = "data.max_prompt_length=512", "data.max_response_length=32"
    return dict(
        [
            job("fields", 6, files=[rows(fields, **agent)]),
            job("unfiltered", 6, files=[media]),
            job("filtered", 4, "data.filter_overlong_prompts=True", files=[media]),
            job("own-reward", 6, OWN_REWARD, files=[rows(truths)]),
            job("two-files", 6, files=[rows({}, 3, **agent), rows({}, 6, 3)]),
            job("micro-batch", 6, *lengths, budget, files=[long]),
            job("no-score", 6, OWN_REWARD, files=[rows({1: {"data_source": "forgotten"}})]),
            job("one-sample", 1, f"{ROLLOUT}.n=1", files=[rows({}, 2)]),
            job("older-trainer", 6, "trainer.use_v1=False", files=[rows({1: unknown})]),
        ]
    )


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """The folder of the jobs, their commands, and what the real trainer did with each."""
    folder, home = tmp_path_factory.mktemp("jobs"), tmp_path_factory.mktemp("home")
    commands = write_jobs(folder)
    file = write(folder / "jobs.json", json.dumps(commands))
    variables = environment(home) | OFFLINE
    variables["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "conformance")])
    ran = execute(folder, [sys.executable, "-m", "tests.frameworks.real_jobs", file], **variables)
    assert ran.code == 0, ran
    return folder, commands, json.loads(file.read_bytes())


@on("verl", "==0.9.1", platform="linux")
class TestBesideTheRealTrainer:
    @pytest.mark.parametrize("name", LOST)
    def test_the_lost_rows_are_those_never_trained_on(self, real, name, capsys, monkeypatch):
        folder, commands, results = real
        ran = auditor(folder, "verl", capsys, monkeypatch)(*commands[name])
        lost = [each["row"] + 3 * each["file"].endswith("1.parquet") for each in ran.affected]
        never = sorted(set(range(6)) - set(results[name]["rows"]))
        assert (results[name]["failure"], never) == (None, LOST[name])
        effects = {each["effect"] for each in ran.affected}
        assert (ran.code, effects, sorted(lost)) == (1, {"lost"}, never), ran

    @pytest.mark.parametrize("name", CRASHING)
    def test_a_job_that_we_say_crashes_does(self, real, name, capsys, monkeypatch):
        folder, commands, results = real
        row, cause, error = CRASHING[name]
        assert results[name]["failure"] is not None
        assert error in results[name]["failure"]
        ran = auditor(folder, "verl", capsys, monkeypatch)(*commands[name])
        assert (ran.code, ran.rows) == (1, {row: ("crashes", cause)}), ran


@pytest.fixture
def audit(tmp_path, capsys, monkeypatch):
    run = auditor(tmp_path, "verl", capsys, monkeypatch)

    def launched(records, *words):
        save(tmp_path, "verl", records)
        return run("data.train_files=train.parquet", "data.train_batch_size=2", *words)

    return launched


TOOL = """
from pathlib import Path
from verl.tools.base_tool import BaseTool

class Zoom(BaseTool):
    async def execute(self, *args, **kwargs):
        Path("called").touch()
"""
OWN_CODE = """
from urllib.request import urlopen
from verl.experimental.agent_loop.single_turn_agent_loop import SingleTurnAgentLoop
from verl.utils.dataset.rl_dataset import RLHFDataset

class Rows(RLHFDataset):
    def __getitem__(self, at):
        row = super().__getitem__(at)
        return {key: value for key, value in row.items() if not key.startswith("_")}

class Eager(SingleTurnAgentLoop):
    def __init__(self, *args, tools, **kwargs):
        super().__init__(*args, **kwargs)
        self.tools = tools.tools

    async def run(self, *args, **kwargs):
        await self.tools[0].execute("", {})

def compute_score(data_source, extra_info, **_):
    if data_source == "judged":
        try:
            urlopen(extra_info["judge"])
        except:
            pass
    return {"openai/gsm8k": 1.0, "judged": 0.0}[data_source]
"""


def tools(folder, name):
    function = {"name": "zoom", "description": "Zooms."}
    function["parameters"] = {"type": "object", "properties": {}, "required": []}
    schema = {"type": "function", "function": function}
    tool = {"class_name": name, "config": {"type": "native"}, "tool_schema": schema}
    file = write(folder / "tools.yaml", json.dumps({"tools": [tool]}))
    return f"{ROLLOUT}.multi_turn.tool_config_path={file}"


@REHEARSED
def test_the_users_own_dataset_agents_tool_and_reward(tmp_path, audit, failed, monkeypatch):
    write(tmp_path / "code" / "my_tool.py", TOOL)
    own, image = write(tmp_path / "code" / "own.py", OWN_CODE), picture(tmp_path, "a.png")
    agents = write(tmp_path / "agents.yaml", "- {name: eager, _target_: own.Eager}")
    monkeypatch.syspath_prepend(own.parent)
    with serving(image) as (host, requests):
        plain = task("?", image, agent_name="tool_agent", extra_info={"judge": f"http://{host}"})
        records = [plain, plain | {"agent_name": "eager"}, plain | {"data_source": "judged"}]
        ran = audit(
            records + [plain | {"data_source": "typo"}] * 100,
            *(f"data.custom_cls.path={own}", "data.custom_cls.name=Rows"),
            *(f"reward.custom_reward_function.path={own}", tools(tmp_path, "my_tool.Zoom")),
            *(f"{ROLLOUT}.agent.agent_loop_config_path={agents}", "trainer.logger=[file,wandb]"),
        )
    assert [ran.rows[n][0] for n in (1, 2)] == ["unchecked"] * 2, ran
    assert ("calls a tool" in ran.rows[1][1], "network" in ran.rows[2][1]) == (True, True)
    expected = dict.fromkeys(range(3, 103), (failed, "the reward raises KeyError"))
    assert {n: found for n, found in ran.rows.items() if n not in (1, 2)} == expected, ran
    assert "as with row" in json.dumps(ran.run["findings"])
    made = {"code", "images", "reports", "agents.yaml", "tools.yaml", "train.parquet"}
    assert ({each.name for each in tmp_path.iterdir()}, requests) == (made, [])
    assert {each.name for each in own.parent.iterdir()} == {"my_tool.py", "own.py"}


@REHEARSED
def test_a_tool_that_cannot_be_set_up(tmp_path, audit):
    records = [task(text, agent_name="tool_agent") for text in ("?", "??")]
    ran = audit(records, tools(tmp_path, "verl.tools.base_tool.Zoom"))
    assert (ran.code, [*ran.rows], ran.rows[None][0]) == (1, [None], "stops"), ran
    assert "Zoom" in ran.finding(None)["actual"]


@REHEARSED
def test_settings_that_verl_refuses(audit):
    words = f"{ROLLOUT}.name=vllm", "data.val_files=train.parquet"
    ran = audit([task("?"), task("??")], *words)
    assert (ran.code, ran.rows[None][0], "must be divisible" in ran.out) == (1, "stops", True), ran


@REHEARSED
def test_each_length_limit_and_a_validation_file(tmp_path, audit, failed):
    small, large = (picture(tmp_path, f"{n}.png", size=(n, n)) for n in (56, 476))
    records = [task("?", small), task("?", large), task("Long. " * 100)]
    save(tmp_path, "verl", [records[0], records[0] | {"data_source": "mine"}], "val.parquet")
    folder = model(tmp_path / "model", QWEN2_5_VL)
    words = f"actor_rollout_ref.model.path={folder}", "data.val_files=val.parquet"
    ran = audit(records, *words, f"{ROLLOUT}.max_model_len=320", f"{ROLLOUT}.prompt_length=500")
    long = "the prompt is really over the limit"
    padding = {None: ("advisory", "verl-micro-batch-without-image")} if failed == "lost" else {}
    assert ran.rows_in("train.parquet") == {1: (failed, long), 2: (failed, long), **padding}, ran
    assert ran.rows_in("val.parquet") == {1: (failed, "the reward raises NotImplementedError")}


@REHEARSED
def test_defects_of_the_training_step_are_warnings_where_chance_decides(tmp_path, audit):
    records = [task("?", picture(tmp_path, "a.png")), task("?" * 7)]
    ran = audit(records, "--processor=stand-in", "actor_rollout_ref.model.path=Qwen/Qwen2.5-VL-7B")
    found = {(each["effect"], each["cause"]) for each in ran.affected}
    causes = "verl-equal-lengths", "verl-micro-batch-without-image"
    assert (ran.code, found) == (0, {("advisory", each) for each in causes}), ran
