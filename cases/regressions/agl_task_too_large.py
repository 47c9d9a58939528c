"""On Linux, the local runner cannot start the agent of a task with a value of more than 128 kB.

It puts the value into an environment variable, and Linux takes none that long. The test asks only
that the agent runs, because a fix may hand over the value in any way.

Versions: agentlightning 1.0.2, on Linux only (not on Windows)
Expected: The agent runs, as it does for a small image.
Actual:   AssertionError: local subprocess spawn failed: [Errno 7] Argument list too long
"""

import asyncio
import sys
from unittest import SkipTest, mock

from agentlightning.controller import local_reconciler
from agentlightning.schemas import Rollout
from omegaconf import OmegaConf


async def failure_of(task):
    """Run an agent that does nothing, without a server. Return why it failed, if it did."""
    local = {"agent_class": "unittest.mock:Mock", "env_map": {"IMAGE": "input.image"}}
    status = {"created_at": 0, "updated_at": 0}
    rollout = Rollout(rollout_id="a", input=task, config={"local": local}, status=status)
    config = {"runner_type": "local", "agl_server": {"url": "unused", "key": ""}}
    config["local_runner"] = {"maximum_size": 1, "poll_interval": 1}
    server = mock.Mock(patch=mock.AsyncMock(return_value=mock.Mock()))
    runner = local_reconciler.LocalReconciler(server, OmegaConf.create(config))
    with mock.patch.object(local_reconciler, "log"):  # which may print the whole environment
        if not await runner._spawn_for(rollout):
            return server.patch.call_args.kwargs["json"]["status"]["error_message"]
    code = await runner._rid_to_proc["a"].proc.wait()
    return f"the agent ended with the code {code}" if code else None


def test_a_task_may_hold_a_photo():
    if sys.platform != "linux":
        raise SkipTest("the limit is one of Linux")
    url = "data:image/png;base64," + "A" * 200_000

    failure = asyncio.run(failure_of({"image": url}))

    assert not failure, failure


if __name__ == "__main__":
    test_a_task_may_hold_a_photo()
