"""The audit of a job under its own settings: the command as written, its template, its processor."""

import io
import json
import sys
from pathlib import Path

import pytest
from PIL import Image

from pixelproof import QWEN2_5_VL, QWEN3_VL
from tests.audits import auditor, labelled_bars
from tests.docs import blocks
from tests.frameworks.user_data import model, picture, record, save, task
from tests.support import ROOT, execute, write

on = pytest.mark.on
VERL, REHEARSED = on("verl", ">=0.7"), on("verl", ">=0.8", platform="linux")
LATER_VERL = on("verl", ">=0.7.1")  # 0.7.0 reads no JSONL, no SFT rows and no image that is a dict
ACTOR, ROLLOUT = "actor_rollout_ref.actor", "actor_rollout_ref.rollout"
GRPO = "algorithm.adv_estimator=grpo"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
JOB = (
    *("data.train_files=train.parquet", "data.val_files=train.parquet", "data.train_batch_size=8"),
    *(f"{ROLLOUT}.name=vllm", f"{ROLLOUT}.n=4", f"{ACTOR}.ppo_mini_batch_size=8"),
    f"{ACTOR}.use_dynamic_bsz=True",
)


@pytest.fixture
def audit(tmp_path, target, capsys, monkeypatch):
    return auditor(tmp_path, target, capsys, monkeypatch)


@pytest.fixture
def launched(tmp_path, audit):
    image = picture(tmp_path, "a.png")
    save(tmp_path, "verl", [task("?" * (1 + n), image) for n in range(8)])
    return lambda *words: audit(*JOB, *words)


def codes(ran):
    return {(each["effect"], each["code"]) for each in ran.affected}


@REHEARSED
@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((), "critic"),
        ((GRPO, "trainer.n_gpus_per_node=1"), "tensor_model_parallel_size=2"),
        (("algorithm.adv_estimator=gpro",), "gpro"),
        ((GRPO, f"{ROLLOUT}.name=vlm"), "Unknown rollout mode: vlm"),
        ((GRPO, "trainer.logger=[console,wand]"), "wand is not supported"),
        ((GRPO, f"{ACTOR}.policy_loss.loss_mode=gpso"), "gpso"),
    ],
)
def test_verl_sees_the_command_as_it_is_written(launched, words, said):
    ran = launched(*words)
    assert (ran.code, codes(ran)) == (1, {("stops", "job-raises")}), ran
    assert said in ran.finding(None)["actual"]


@REHEARSED
def test_a_sound_job_with_a_critic_and_what_was_replaced(launched):
    ran = launched("critic.model.path=Qwen/Qwen2.5-VL-3B-Instruct", f"{ROLLOUT}.name=sglang")
    replaced = ran.run["audit"]["jobs"][0]["settings"]["replaced in the rehearsal"].split()
    assert (ran.code, ran.affected) == (0, []), ran
    assert {GRPO, "trainer.logger=[]", "trainer.n_gpus_per_node=1"} <= set(replaced)


@REHEARSED
@pytest.mark.parametrize(("answer", "effect"), [(16384, "crashes"), (16350, "advisory")])
def test_the_token_budget_holds_a_full_answer(launched, answer, effect):
    """With the shorter answer, only the stand-in's count of the text is too much."""
    ran = launched(GRPO, f"data.max_response_length={answer}")
    assert codes(ran) == {(effect, "token-budget")}, ran
    assert "ppo_max_token_len_per_gpu" in ran.finding(None)["advice"]


@REHEARSED
def test_the_token_budget_of_the_critic(launched):
    ran = launched(
        "critic.model.path=model",
        f"{ACTOR}.ppo_max_token_len_per_gpu=50000",
        "data.max_response_length=40000",
    )
    assert codes(ran) == {("crashes", "token-budget")}, ran
    assert "Raise +critic.ppo_infer_max_token_len_per_gpu " in ran.finding(None)["advice"]


@on("verl", ">=0.9", platform="linux")
@pytest.mark.parametrize(("is_default", "code"), [(True, 0), (False, 1)])
def test_only_the_older_trainer_reads_the_critics_budget_for_training(launched, is_default, code):
    words = "critic.ppo_max_token_len_per_gpu=300", f"trainer.use_v1={is_default}"
    ran = launched("critic.model.path=model", *words)
    assert (ran.code, ("crashes", "token-budget") in codes(ran)) == (code, bool(code)), ran


@REHEARSED
def test_a_row_that_fits_and_is_filtered_for_tools_that_it_never_gets(tmp_path, audit):
    function = {"name": "zoom", "description": "Zooms."}
    function["parameters"] = {"type": "object", "properties": {}, "required": []}
    schema = {"type": "function", "function": function}
    tool = {"class_name": "verl.tools.base_tool.BaseTool", "config": {"type": "native"}}
    write(tmp_path / "tools.yaml", json.dumps({"tools": [tool | {"tool_schema": schema}]}))
    rows = [("?", "tool_agent"), ("??", "tool_agent"), ("?" * 1460, "single_turn_agent")]
    save(tmp_path, "verl", [task(text, agent_name=agent) for text, agent in rows])
    ran = audit(
        *("data.train_files=train.parquet", "data.train_batch_size=2", "--accept=over-limit"),
        *("data.max_prompt_length=1500", "data.filter_overlong_prompts=True"),
        f"{ROLLOUT}.multi_turn.tool_config_path=tools.yaml",
        f"actor_rollout_ref.model.path={model(tmp_path / 'model', QWEN3_VL)}",
    )
    assert (ran.code, codes(ran)) == (1, {("lost", "tools-counted")}), ran


@LATER_VERL
def test_the_token_budget_of_sft(tmp_path, audit):
    messages = [{"role": "user", "content": "<image>?"}, {"role": "assistant", "content": "Yes."}]
    image = {"image": str(picture(tmp_path, "a.png", size=(560, 560)))}
    save(tmp_path, "verl", [{"messages": messages, "images": [image]}] * 2)
    ran = audit("train.parquet", "data.max_token_len_per_gpu=300")
    assert (ran.code, codes(ran)) == (1, {("crashes", "token-budget")}), ran


@REHEARSED
def test_tools_that_are_never_offered(tmp_path, launched):
    write(tmp_path / "tools.yaml", "tools: []")
    ran = launched(GRPO, f"{ROLLOUT}.multi_turn.tool_config_path=tools.yaml")
    assert (ran.code, codes(ran)) == (1, {("wrong", "tools-not-offered")}), ran


@REHEARSED
def test_a_files_missing_column_is_named(tmp_path, audit):
    save(tmp_path, "verl", [task("?", agent_name="single_turn_agent")] * 2, "one.parquet")
    save(tmp_path, "verl", [task("??")] * 2, "two.parquet")
    ran = audit("data.train_files=[one.parquet,two.parquet]", "data.train_batch_size=2")
    assert (ran.code, ran.rows_in("one.parquet"), [*ran.rows_in("two.parquet")]) == (1, {}, [0, 1])
    assert "This file has no column 'agent_name'" in ran.out


@pytest.mark.parametrize(
    "suffix", [pytest.param("parquet", marks=VERL), pytest.param("jsonl", marks=LATER_VERL)]
)
def test_a_schema_conflict_names_each_column(tmp_path, audit, suffix):
    save(tmp_path, "verl", [task("?", level=1, tags=["a"])] * 2, f"one.{suffix}")
    save(tmp_path, "verl", [task("?", level="easy", tags="a")] * 2, f"two.{suffix}")
    advice = audit(f"one.{suffix}", f"two.{suffix}").finding(None)["advice"]
    assert f"'level' is int64 in one.{suffix}, and string in two.{suffix}" in advice
    assert ("'tags' is list<element: string>" in advice, "'prompt'" in advice) == (True, False)


@LATER_VERL
def test_a_template_that_writes_no_placeholder_in_a_system_message(tmp_path, audit):
    folder = model(tmp_path / "model", QWEN2_5_VL)
    template = (
        "{% for m in messages %}{% for p in m.content %}{% if p.type == 'image' and m.role == 'user' %}"
        "<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ p.text }}{% endif %}{% endfor %}{% endfor %}"
    )
    write(
        tmp_path / "job.yaml",
        json.dumps({"actor_rollout_ref": {"model": {"custom_chat_template": template}}}),
    )
    plain = task("?", picture(tmp_path, "a.png"))
    system = [{"role": "system", "content": "<image>"}, {"role": "user", "content": "??"}]
    save(tmp_path, "verl", [plain, plain | {"prompt": system}])
    ran = audit("train.parquet", "--config=job.yaml", f"--processor={folder}")
    assert {each["row"] for each in ran.affected if each["code"] == "placeholder-missing"} == {1}, (
        ran
    )
    assert (ran.code, 0 in ran.rows) == (1, False), ran


@LATER_VERL
def test_the_documented_script_repairs_what_the_table_lists(tmp_path, audit):
    import datasets

    sideways = picture(tmp_path, "a.jpg", size=(84, 56), format="JPEG", orientation=6)
    deep, chart = picture(tmp_path, "b.png", mode="I;16"), io.BytesIO()
    labelled_bars().save(chart, "PNG")
    save(
        tmp_path, "verl", [task("?", each) for each in (sideways, deep, picture(tmp_path, "c.png"))]
    )
    embedded = datasets.Dataset.from_list([task("?", {"bytes": chart.getvalue(), "path": None})])
    embedded.cast_column("images", [datasets.Image()]).to_parquet(tmp_path / "charts.parquet")
    [script] = blocks(ROOT / "docs" / "audit.md", "python")
    write(tmp_path / "repair.py", script)
    for name, expected in {
        "train": {("wrong", "exif-ignored"), ("wrong", "image-blank")},
        "charts": {("wrong", "content-vanishes")},
    }.items():
        before = audit(f"{name}.parquet", "--table=rows.jsonl")
        assert (before.code, codes(before)) == (1, expected), before
        assert execute(tmp_path, [sys.executable, "repair.py"]).code == 0
        after = audit(f"{name}.repaired.parquet")
        assert (after.code, after.affected) == (0, []), after
    assert Image.open(sideways).size == (84, 56)


@on("trl")
def test_trl_with_a_real_processor_and_its_limit(tmp_path, audit):
    """SmolVLM makes 17 tiles of a square photo, and 13 of this oblong one. tox has fetched it."""
    from huggingface_hub import hf_hub_download

    sizes = (400, 300), (400, 400), (400, 300)
    images = [picture(tmp_path, f"{n}.png", n, size) for n, size in enumerate(sizes)]
    records = [record("trl", image) for image in images]
    records[2]["messages"][1]["content"] = "Yes. " * 200
    save(tmp_path, "trl", records)
    config = hf_hub_download(SMOLVLM, "config.json", local_files_only=True)
    words = "train.jsonl", f"--processor={Path(config).parent}"
    ran = audit(*words, "--max-prompt-length=1024")
    effects = {row: effect for row, (effect, _) in ran.rows.items()}
    assert (ran.code, effects, ran.run["images_checked"]) == (1, {1: "crashes", 2: "wrong"}, 3), ran
    assert "(the default is 1024)" in audit(*words).out
