"""The policy that answers an interview's question, or labels an event."""

import msgspec

from contracts.encoding import Strict
from contracts.messages import Decision, Observation
from workers.model.shapes import JsonSchema
from workers.model.turn import Turn


class Respondent(Strict, frozen=True):
    """Its agent's instructions are the chat to send, as JSON. The answer is the reply of its step."""

    model: str
    schema: str | None

    async def decide(self, observation: Observation, turn: Turn) -> Decision:
        chat = msgspec.json.decode(observation.instructions)
        await turn._core.ask(self.model, chat, JsonSchema(self.schema) if self.schema else None, "answer")
        return Decision(action="wait")
