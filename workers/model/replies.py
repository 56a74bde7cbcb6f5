"""Reading a Decision from what a language model wrote."""

from collections.abc import Sequence

import msgspec

from contracts.errors import InvalidInput
from contracts.messages import Decision, ToolSchema
from contracts.model import Completion


def read_decision(completion: Completion, tools: Sequence[ToolSchema]) -> Decision:
    """Raises `InvalidInput`, whose message is shown to the model, if the reply is not one Decision."""
    try:
        return msgspec.json.decode(completion.text, type=Decision)
    except msgspec.DecodeError as error:
        raise InvalidInput("invalid_reply", str(error)) from None


def shown(completion: Completion) -> str:
    """The reply as it is stored, and as the model is shown it again."""
    return completion.text
