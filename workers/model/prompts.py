"""What a language model is told."""

from collections.abc import Sequence
from typing import Any

from contracts.encoding import encode
from contracts.messages import Observation, ToolSchema
from contracts.model import Chat, Prompt


def opening(observation: Observation, prompt: Prompt | None) -> Chat:
    """The chat of a turn's first attempt. What is constant comes first, so that providers can cache it."""
    actions = "\n".join(encode(tool).decode() for tool in observation.tools)
    system = {"role": "system", "content": f"{observation.instructions}\n\nReply with one action:\n{actions}"}
    own = prompt(observation) if prompt else encode(observation.view).decode()
    return [system, {"role": "user", "content": own}] if isinstance(own, str) else list(map(dict, own))


def correction(reply: str, mistake: str) -> Chat:
    """What is added to the chat after an invalid reply."""
    return [{"role": "assistant", "content": reply}, {"role": "user", "content": mistake}]


def reply_schema(tools: Sequence[ToolSchema]) -> dict[str, Any]:
    """The JSON Schema of a Decision that takes one of `tools`."""
    return {"type": "object", "properties": {"action": {"enum": [tool.name for tool in tools]}}}
