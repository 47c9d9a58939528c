"""Whole jobs: right fixes and refactors pass, and a job stays on this machine and then ends."""

import ipaddress
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.faults.harness import run_unshrunk
from tests.frameworks.fixes import FIXES
from tests.support import COMMAND, case_file, edit_copy, environment, execute, run, write

on = pytest.mark.on
VERL, LIGHTNING = on("verl", "==0.9.1"), on("agentlightning", "==1.0.2")
UNIRL = on("unirl", "==0.2.0")
QUEUE_WORKER = "trainer/ppo/v1/agent_loop_tq.py"


@VERL
def test_the_right_fix_for_equal_lengths_passes_and_is_reported(tmp_path, target):
    [fix] = FIXES["verl-equal-lengths"]
    edit_copy(tmp_path, *fix)
    ran = run(tmp_path, "-k", "verl-trainer-qwen3] and job_equal_lengths", target=target)
    assert (ran.code, ran.known) == (0, set()), ran


@VERL
def test_a_trainer_that_waits_for_a_row_names_it(tmp_path, target):
    done = 'await tq.async_kv_put(key=uid, partition_id=partition_id, tag={"status": "running"})'
    forgets = f'{done}\n        if "[001]" in str(prompt["raw_prompt"]):\n            return'
    edit_copy(tmp_path, "verl", QUEUE_WORKER, done, forgets)
    rows = "rows = [{ images = [{}] }, { images = [{ size = [84, 84] }] }]"
    case = case_file(tmp_path, rows, '["trainer"]')
    ran = run_unshrunk(tmp_path, case, "--timeout", "5", target=target)
    assert ran.kinds("new") == {"hang"}, ran
    assert "row 1 has not reached the inference server" in " ".join(ran.out.split())


@VERL
def test_a_renamed_argument_of_the_worker_changes_nothing(tmp_path, target):
    file = "experimental/agent_loop/agent_loop.py"
    edit_copy(tmp_path, "verl", file, "llm_client: LLMServerClient,", "client: LLMServerClient,")
    edit_copy(tmp_path, "verl", file, "self.llm_client = llm_client", "self.llm_client = client")
    ran = run(tmp_path, "-k", "control and (loop or verl-trainer])", target=target)
    assert ran.code == 0, ran
    assert not any(surface.get("left_out") for surface in ran.run["surfaces"]), ran


@LIGHTNING
def test_a_renamed_helper_that_the_trainer_reaches_keeps_the_run_green(tmp_path, target):
    file = "verl/agl_rollout_manager.py"
    edit_copy(tmp_path, "agentlightning", file, "_create_rollouts", "_create_rollouts")
    path = tmp_path / "copy" / "agentlightning" / file
    path.write_bytes(path.read_bytes().replace(b"_create_rollouts", b"_enqueue"))
    ran = run(tmp_path, "-k", "control and (agent-task or load-image)", target=target)
    assert ran.code == 0, ran
    assert "trainer still reaches that code" in ran.out


@VERL
def test_without_the_queue_the_trainer_is_not_run(tmp_path, target):
    missing = "raise ModuleNotFoundError('No module named transfer_queue', name='transfer_queue')"
    write(tmp_path / "copy" / "transfer_queue.py", missing)
    ran = run(tmp_path, "-k", "control and (rlhf] or verl-trainer])", target=target)
    assert (ran.code, ran.run["findings"]) == (2, []), ran
    assert ran.out.endswith("NOT RUN trainer; pip install TransferQueue\n"), ran


def watch(command):
    """Return the processes that a command started, their sockets' addresses, and their inodes in /dev/shm."""
    processes, addresses, shared = {}, set(), set()
    while command.poll() is None:
        with suppress(psutil.Error, OSError):
            for child in psutil.Process(command.pid).children(recursive=True):
                processes[child] = child.name()
                ends = (end for each in child.net_connections() for end in (each.laddr, each.raddr))
                addresses.update(end.ip for end in ends if end)
                maps = Path(f"/proc/{child.pid}/maps").read_bytes()
                shared.update(map(int, re.findall(rb"(\d+) +/dev/shm/", maps)))
        time.sleep(0.05)
    return processes, addresses, shared


def is_among(file, inodes):
    with suppress(FileNotFoundError):  # it was that of another test
        return file.stat().st_ino in inodes


@VERL
@LIGHTNING
@UNIRL
def test_a_job_keeps_to_the_loopback_and_leaves_nothing_running(tmp_path, target):
    words = [*COMMAND, "run", "--target", target, "-k", f"control and {target}-trainer]"]
    with subprocess.Popen(words, cwd=tmp_path, env=environment(tmp_path)) as command:
        processes, addresses, shared = watch(command)
    assert command.returncode == 0
    assert len(processes) > 2  # the worker, the fork server and a job
    assert not {"raylet", "gcs_server"} & set(processes.values())
    assert all(ipaddress.ip_address(each).is_loopback for each in addresses), addresses
    assert addresses or target == "unirl"  # which opens no socket
    _, alive = psutil.wait_procs(processes, timeout=20)
    assert not [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]
    assert not list(tmp_path.iterdir())
    assert not [file for file in Path("/dev/shm").glob("*") if is_among(file, shared)]


@UNIRL
@pytest.mark.parametrize("name", ["QWEN2_5_VL", "SMALL_QWEN3_VL"])
def test_the_log_probs_of_the_tiny_model_follow_its_image(name):
    import torch
    from PIL import Image

    from pixelproof.checks.model import TOLERANCE
    from pixelproof.processors import qwen
    from pixelproof.simulator.weights import tiny_model

    def log_probs(colour):
        text = "<|vision_start|><|image_pad|><|vision_end|>What is it?"
        image = Image.new("RGB", (64, 64), colour)
        inputs = getattr(qwen, name).load()(text=[text], images=[image], return_tensors="pt")
        with torch.no_grad():
            return tiny_model(getattr(qwen, name))(**inputs).logits[0, -1].log_softmax(dim=-1)

    assert (log_probs("red") - log_probs("blue")).abs().max() > 100 * TOLERANCE


@VERL
def test_quick_names_the_trainers_that_it_leaves_out(tmp_path, target):
    ran = run(tmp_path, "--profile", "quick", "-k", "control and (sft or process)", target=target)
    verdict = ran.out.splitlines()[0]
    assert (ran.code, "LEFT OUT" in verdict, "sft-trainer-qwen3" in verdict) == (0, True, True), ran


@UNIRL
def test_with_its_fixes_the_scorers_and_the_edit_compare_their_images(tmp_path, target):
    names = [name for name in FIXES if re.match("unirl-(videoalign|clip-delta|edit)", name)]
    for fix in (fix for name in names for fix in FIXES[name]):
        edit_copy(tmp_path, *fix)
    tests = "videoalign or video-clip-delta or (unirl-qwen-image-edit and witness)"
    ran = run(tmp_path, "-k", tests, target=target)
    assert (ran.code, ran.known, set(ran.run["fixed"])) == (0, set(), set(names)), ran


@UNIRL
def test_the_hook_on_qwen_leaves_another_vision_model_alone():
    import torch

    from pixelproof.simulator import model_hooks

    class SiglipVisionModel(torch.nn.Identity):
        pass

    model, pixels = SiglipVisionModel(), torch.zeros(1, 3, 4, 4)
    model.register_forward_hook(model_hooks._after_module, with_kwargs=True)
    assert model(pixels) is pixels


REBINDING = """
import zmq
from pixelproof.worker import network

network.keep_local()
for _ in range(2000):
    with zmq.Context.instance().socket(zmq.REQ) as sender:
        sender.bind("ipc://weights.sock")
"""


@pytest.mark.on("verl", ">=0.8")
def test_the_address_of_a_closed_socket_is_free_at_once(tmp_path):
    """VERL binds one address for each transfer of weights."""
    done = execute(tmp_path, [sys.executable, "-c", REBINDING])
    assert (done.code, list(tmp_path.iterdir())) == (0, []), done
