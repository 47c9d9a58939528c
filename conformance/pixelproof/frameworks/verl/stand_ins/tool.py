"""A user's tool, which replies as the scenario says. Only VERL imports this, by its dotted name."""

from typing import Any

from verl.tools.base_tool import BaseTool
from verl.tools.schemas import ToolResponse

from pixelproof.simulator.answers import SCRIPT


class ScriptedTool(BaseTool):  # type: ignore[misc]
    async def create(self, instance_id: str | None = None, **kwargs: Any) -> tuple[str, Any]:
        return str(kwargs["create_kwargs"]["row"]), ToolResponse()

    async def execute(self, instance_id: str, parameters: dict[str, str], **_: Any) -> Any:
        return ToolResponse(**SCRIPT.tool_reply(int(instance_id), parameters["rollout"])), 0.0, {}
