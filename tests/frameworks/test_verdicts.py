"""Changes whose verdict depends on an excuse, on a stand-in's limit or on `--base`."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from pixelproof.frameworks.verl.overrides import RL_OPTIONS
from tests.faults.harness import run_unshrunk
from tests.frameworks.fixes import FIXES
from tests.repositories import git, needs_git
from tests.support import case_file, edit_copy, run, write

on = pytest.mark.on
VERL, UNIRL = on("verl", "==0.9.1"), on("unirl", "==0.2.0")
TRAINER = "-k", "control and verl-trainer]"
QUEUE_WORKER = "trainer/ppo/v1/agent_loop_tq.py"
SENDING = "chunkes = prompts.chunk(len(self.agent_loop_workers))"


def commit_copy(folder, package):
    """Commit the copy of a package as it is, so that later edits are a change to HEAD."""
    copy = folder / "copy"
    if not (copy / package).exists():
        shutil.copytree(Path(find_spec(package).origin).parent, copy / package)
    write(copy / ".gitignore", "__pycache__")
    for arguments in (["init"], ["add", "--all"], ["commit", "--message=Start"]):
        git(copy, *arguments)


def words(ran):
    return " ".join(ran.out.split())


@needs_git
@pytest.mark.parametrize(
    ("file", "new"),
    [
        pytest.param("workers/engine_workers.py", "import flash_attn_interface", marks=VERL),
        pytest.param("train/backend/fsdp/backend.py", "from unirl.config import gone", marks=UNIRL),
    ],
)
def test_an_import_that_breaks_every_trainer(tmp_path, target, file, new):
    commit_copy(tmp_path, target)
    edit_copy(tmp_path, target, file, "\nimport os\n", f"\nimport os\n{new}\n")
    tests = "-k", f"control and {target}-trainer]"
    alone = run(tmp_path, *tests, target=target)
    assert (alone.code, "NOT RUN trainer" in alone.out) == (2, True), alone
    change = run_unshrunk(tmp_path, *tests, "--base", "HEAD", target=target)
    assert (change.code, change.kinds("new")) == (1, {"crash"}), change
    assert new.split()[-1] in change.findings("new")[0]["message"]
    assert "pip install" not in alone.out + change.out


ORDINARY_CALLS = """ray.get_runtime_context().get_job_id()
        one, two = ray.remote(num_returns=2)(lambda: (1, 2)).remote()
        assert ray.get(ray.wait([one, two], num_returns=2)[0]) == [1, 2]
        assert ray.get(ray.put(ray.cluster_resources()))["CPU"]
        """


@VERL
def test_ordinary_calls_of_ray_pass(tmp_path, target):
    edit_copy(tmp_path, "verl", QUEUE_WORKER, SENDING, ORDINARY_CALLS + SENDING)
    ran = run(tmp_path, *TRAINER, target=target)
    assert (ran.code, ran.run["images_checked"] > 0) == (0, True), ran


@VERL
@needs_git
def test_a_call_that_the_stand_in_lacks_is_our_limit(tmp_path, target):
    commit_copy(tmp_path, target)
    edit_copy(tmp_path, "verl", QUEUE_WORKER, SENDING, f"ray.timeline(); {SENDING}")
    ran = run(tmp_path, *TRAINER, "--base", "HEAD", target=target)
    assert (ran.code, ran.run["findings"]) == (2, []), ran
    assert "The limit is ours" in words(ran)


@VERL
def test_a_finding_has_the_first_exception_of_the_job(tmp_path, target):
    file, asking = "experimental/agent_loop/single_turn_agent_loop.py", "messages = list("
    edit_copy(tmp_path, "verl", file, asking, f"kwargs['no such column']; {asking}")
    [finding] = run_unshrunk(tmp_path, *TRAINER, target=target).findings("new")
    assert "KeyError: 'no such column' (in single_turn_agent_loop.py" in finding["message"]


@VERL
def test_an_asynchronous_job_whose_rollouts_all_fail_is_ended(tmp_path, target):
    file, asking = "experimental/agent_loop/single_turn_agent_loop.py", "messages = list("
    edit_copy(tmp_path, "verl", file, asking, f"kwargs['no such column']; {asking}")
    setting = "--set", "trainer.v1.trainer_mode=colocate_async"
    [finding] = run_unshrunk(tmp_path, *TRAINER, *setting, target=target).findings("new")
    assert "KeyError: 'no such column'" in finding["message"]
    assert "tries again without end" in finding["message"]


@VERL
def test_a_job_that_waits_for_a_slow_disk_has_not_hung(tmp_path, target):
    waiting = "__import__('threading').Event().wait(7)"  # a job counts as idle after five seconds
    edit_copy(tmp_path, "verl", QUEUE_WORKER, SENDING, f"{waiting}; {SENDING}")
    ran = run(tmp_path, *TRAINER, target=target)
    assert (ran.code, ran.findings("new"), ran.run["images_checked"] > 0) == (0, [], True), ran


@VERL
@needs_git
def test_the_base_has_its_own_copy_of_a_file_beside_the_package(tmp_path, target):
    helper = write(tmp_path / "copy" / "helpers.py", "def prepared(image): return image")
    prepared = "return __import__('helpers').prepared(ans)"
    edit_copy(tmp_path, "verl", "utils/dataset/vision_utils.py", "return ans", prepared)
    commit_copy(tmp_path, target)
    write(helper, "def prepared(image): return image.rotate(180)")
    ran = run_unshrunk(tmp_path, "-k", "control and process-image", "--base", "HEAD", target=target)
    assert (ran.code, ran.kinds("new")) == (1, {"pixels-changed"}), ran


@VERL
def test_known_defects_together_excuse_no_other_kind(tmp_path, target):
    frames = "image_list = [future.result() for future in futures]"
    edit_copy(tmp_path, "qwen_vl_utils", "vision_process.py", frames, f"{frames}[::-1]")
    clip = "rows = [{ clips = [{ frames = 4, size = [140, 140] }] }]"
    ran = run(tmp_path, case_file(tmp_path, clip, '["agent-loop"]'), target=target)
    assert (ran.code, "frames-changed" in ran.kinds("new")) == (1, True), ran


@VERL
def test_the_rounded_times_of_matroska_excuse_no_wrong_frame(tmp_path, target):
    """Each decoder picks its frames in the same words, and the edit reaches the one installed."""
    picking = "nframes).round().long().tolist()"
    clip = 'rows = [{ clips = [{ storage = "mkv", frames = 32, rate = 30, take_frames = 4 }] }]'
    case = case_file(tmp_path, clip, '["agent-loop"]')
    assert run(tmp_path, case, target=target).code == 0
    edit_copy(tmp_path, "qwen_vl_utils", "vision_process.py", "", "")
    file = tmp_path / "copy" / "qwen_vl_utils" / "vision_process.py"
    file.write_bytes(file.read_bytes().replace(picking.encode(), f"{picking}[::-1]".encode()))
    ran = run(tmp_path, case, target=target)
    assert (ran.code, "frames-changed" in ran.kinds("new")) == (1, True), ran


@VERL
@needs_git
def test_a_fix_behind_another_defect_is_reported_and_its_revert_is_red(tmp_path, target):
    [(package, file, old, new)] = FIXES["verl-clip-positions"]
    tests = "-k", "witness and verl-clip-positions"
    edit_copy(tmp_path, package, file, old, new)
    fixed = run(tmp_path, *tests, target=target)
    assert (fixed.code, fixed.run["fixed"]) == (0, ["verl-clip-positions"]), fixed
    commit_copy(tmp_path, target)
    edit_copy(tmp_path, package, file, new, old)
    reverted = run_unshrunk(tmp_path, *tests, "--base", "HEAD", target=target)
    assert (reverted.code, "verl-clip-positions is back" in words(reverted)) == (1, True), reverted


@VERL
def test_a_forward_pass_through_a_fused_kernel_is_seen(tmp_path, target):
    scenario = """training.overrides = ["model.use_fused_kernels=True"]
        rows = [{ images = [{}] }, { images = [{}], validation = true }]"""
    ran = run(tmp_path, case_file(tmp_path, scenario, '["sft-trainer"]'), target=target)
    assert (ran.code, ran.run["findings"]) == (0, []), ran


def uri_rows(*names):
    rows = (f'{{ images = [{{ name = "{name}.png", form = "uri" }}] }}' for name in names)
    return f"rows = [{', '.join(rows)}]"


def job_with_a_lost_row(folder):
    """A known defect loses one of five rows, and a batch of four leaves one over."""
    rows = uri_rows("a", "b", "c", "d e", "f")
    return case_file(folder, f"training.batch = 4\n{rows}", '["trainer-qwen3"]')


@VERL
def test_a_row_that_is_left_over_is_not_blamed_beside_a_known_loss(tmp_path, target):
    ran = run_unshrunk(tmp_path, job_with_a_lost_row(tmp_path), target=target)
    assert (ran.code, ran.findings("new")) == (0, []), ran
    assert ran.kinds("known") == ran.kinds("advisory") == {"row-dropped"}, ran


def fail_rollouts(folder, *tags):
    """Make these rows fail at the end of their rollouts, after a known defect has failed others."""
    file, ending = "experimental/agent_loop/single_turn_agent_loop.py", "return output"
    failing = f"assert not any(tag in str(kwargs['raw_prompt']) for tag in {tags})"
    edit_copy(folder, "verl", file, ending, f"{failing}; {ending}")


@VERL
def test_more_rows_than_are_left_over_are_new_beside_a_known_loss(tmp_path, target):
    fail_rollouts(tmp_path, "[001]", "[002]")
    ran = run_unshrunk(tmp_path, job_with_a_lost_row(tmp_path), target=target)
    assert (ran.code, ran.kinds("new")) == (1, {"row-dropped"}), ran


@VERL
@needs_git
@pytest.mark.parametrize("status", ["new", "inherited"])
def test_one_more_lost_row_is_not_taken_for_the_one_that_is_left_over(tmp_path, target, status):
    commit_copy(tmp_path, target)
    silently = "range(0 if '[001]' in str(prompt['raw_prompt']) else n):"
    edit_copy(tmp_path, "verl", QUEUE_WORKER, "range(n):", silently)
    if status == "inherited":
        commit_copy(tmp_path, target)
    ran = run_unshrunk(tmp_path, job_with_a_lost_row(tmp_path), "--base", "HEAD", target=target)
    assert (ran.code, ran.kinds(status)) == (int(status == "new"), {"row-dropped"}), ran
    assert "UNSURE" not in ran.out


def job_that_pads_for_a_lost_row(folder):
    """A known defect loses one of four rows, and Qwen2.5-VL crashes on the trainer's padding."""
    rows = uri_rows("a", "b", "c d", "e")
    training = "training = { batch = 4, mini_batch = 2, micro_batch = 1 }"
    return case_file(folder, f"{training}\n{rows}", '["trainer"]')


@VERL
def test_a_known_crash_after_a_known_loss_is_known(tmp_path, target):
    ran = run_unshrunk(tmp_path, job_that_pads_for_a_lost_row(tmp_path), target=target)
    assert (ran.code, ran.kinds("known")) == (0, {"crash"}), ran


@VERL
@pytest.mark.parametrize("teacher", [False, True])
def test_a_known_loss_stays_known_without_the_settings_of_a_known_crash(tmp_path, target, teacher):
    overrides = list(RL_OPTIONS["teacher"].overrides) if teacher else []
    training = f"batch = 4, mini_batch = 3, micro_batch = 1, overrides = {overrides}"
    scenario = f"training = {{ {training} }}\n{uri_rows('a', 'b', 'c d', 'e f')}"
    ran = run_unshrunk(tmp_path, case_file(tmp_path, scenario, '["trainer"]'), target=target)
    assert (ran.code, "crash" in ran.kinds("known")) == (0, True), ran


@VERL
@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (QUEUE_WORKER, "do_sample = prompt.pop(", "assert '%20' not in str(prompt); {}"),
        ("trainer/ppo/padding_utils.py", "source_idx = 0", "batch.lost; {}"),
    ],
    ids=["another loss", "another crash"],
)
def test_both_the_loss_and_the_crash_must_be_known(tmp_path, target, file, old, new):
    edit_copy(tmp_path, "verl", file, old, new.format(old))
    ran = run_unshrunk(tmp_path, job_that_pads_for_a_lost_row(tmp_path), target=target)
    assert (ran.code, ran.kinds("new")) == (1, {"crash"}), ran


@VERL
@pytest.mark.parametrize(
    ("names", "mini_batch"),
    [("a,b,c d,e f,g,h", 2), ("a,b,c d,e,f,g", 3), ("a,b,c,d,e,f", 4)],
    ids=["after a known loss", "on the rows that such a loss leaves", "from the settings alone"],
)
def test_a_known_crash_hides_no_new_loss(tmp_path, target, names, mini_batch):
    fail_rollouts(tmp_path, "[001]")
    training = f"training = {{ batch = 6, mini_batch = {mini_batch}, micro_batch = 1 }}"
    case = case_file(tmp_path, f"{training}\n{uri_rows(*names.split(','))}", '["trainer"]')
    ran = run_unshrunk(tmp_path, case, target=target)
    assert (ran.code, ran.kinds("known"), ran.kinds("new")) == (1, {"crash"}, {"crash"}), ran


@VERL
def test_no_job_is_started_with_only_rows_that_are_too_long(tmp_path, target):
    """Under the limit a known defect ends the job, and only the overlong row is left to try."""
    rows = [
        '{ images = [{ size = [140, 140] }], columns = ["agent_name"] }',
        "{ images = [{ size = [168, 168] }] }",
        *["{ images = [{}] }"] * 2,
        *["{ images = [{}], validation = true }"] * 2,
    ]
    scenario = f'shards = 2\nagain = "limit-below"\nrows = [{", ".join(rows)}]'
    case = case_file(tmp_path, scenario, '["trainer-qwen3"]')
    ran = run_unshrunk(tmp_path, case, target=target)
    assert (ran.code, "crash" in ran.kinds("known")) == (0, True), ran


TOOL_ROW = """{ images = [{ form = "hf-bytes" }, { form = "pil" }], messages = [
    { role = "user", content = "<image>Look." }, { role = "tool", content = "<image>" },
] }"""
LONG_ROW = "{ images = [{ size = [168, 168] }] }"
UNDER_A_LIMIT = {
    "no row is left": "rows = [{ images = [{}] }]",
    "the ranks cannot share what is left": f"""training = {{ ranks = 2, micro_batch = 2 }}
        rows = [{LONG_ROW}, {{ images = [{{}}] }}]""",
    "a tool's reply is no part of the prompt": f"""rows = [
        {{ text = "A question that is longer than the other prompt with all its tools.", images = [{{ form = "hf-bytes" }}] }},
        {TOOL_ROW},
    ]""",
}


@VERL
@pytest.mark.parametrize("name", UNDER_A_LIMIT)
def test_a_length_limit_raises_no_false_alarm(tmp_path, target, name):
    scenario = f'again = "limit-below"\n{UNDER_A_LIMIT[name]}'
    ran = run(tmp_path, case_file(tmp_path, scenario, '["trainer-qwen3"]'), target=target)
    assert (ran.code, ran.run["findings"]) == (0, []), ran
