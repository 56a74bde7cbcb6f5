"""The built-in policy for a language model: one question, whose answer is the Decision.

No code of the user's sees that answer, so its step is committed together with the Decision.
"""

from collections.abc import Collection

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from bus.storage.evidence import text_key
from contracts.encoding import encode
from contracts.errors import InvalidInput
from contracts.messages import Decision, Observation
from contracts.model import Chat, Completion, LanguageModel, Prompt
from contracts.records import Attempted, Decided, Exchange
from workers.model import arguments
from workers.model.asking import ask
from workers.model.prompts import REMINDER, Schema, opening, reply_schema
from workers.model.replies import read_decision, shortened, shown
from workers.model.steps import Steps
from workers.redaction import redacted


async def converse(
    steps: Steps, model: LanguageModel, observation: Observation, prompt: Prompt | None
) -> Decided:
    record = await ask(steps, model, opening(observation, prompt), _WhatToDo(steps, observation))
    return record if isinstance(record, Decided) else Decided(turn=steps.turn, decision=None)


class _WhatToDo:
    """Its records have the form of format 1, with the prompt in their Exchange."""

    reminder, hide = REMINDER, staticmethod(redacted)

    def __init__(self, steps: Steps, observation: Observation) -> None:
        self.schema: Schema | None = reply_schema(observation.tools)
        self._steps, self._observation = steps, observation

    def key(self, chat: Chat, number: int) -> str:
        return str(number)

    def body(self, chat: Chat) -> bytes:
        return encode(("decide", self.schema, chat))

    def about(self, key: str, chat: Chat) -> UnsetType:
        return UNSET

    def exchange(self, chat: Chat, completion: Completion, secrets: Collection[str]) -> Exchange:
        # What all of an agent's prompts begin with is stored once, under its hash.
        stored = [{**message, "content": redacted(message["content"], secrets)} for message in chat]
        system = stored.pop(0)["content"] if stored[0]["role"] == "system" else None
        self._steps.texts.unsent += [] if system is None else [system]
        return Exchange(
            system=None if system is None else text_key(system),
            chat=stored,
            reply=shown(completion),
            reasoning=(self._steps.task.run.spec.schema_version > 1 and shortened(completion.reasoning))
            or UNSET,
            tokens_in=completion.tokens_in,
            tokens_out=completion.tokens_out,
            cost_usd=completion.cost_usd,
        )

    def check(self, completion: Completion, exchange: Exchange, *, is_last: bool) -> Decided:
        decision = read_decision(completion, self._observation.tools)
        decision = _fitted(decision, self._observation, must_fit=not is_last)
        return Decided(turn=self._steps.turn, decision=decision, exchange=exchange)

    def check_cached(self, chat: Chat, found: Attempted | Decided, exchange: Exchange) -> Decided:
        """The actions are part of the request, so the first verdict on the reply stands."""
        self._steps.texts.unsent += [redacted(chat[0]["content"])] if exchange.system else []
        if isinstance(found, Attempted):
            raise InvalidInput(str(found.code), found.detail)
        return Decided(turn=self._steps.turn, decision=found.decision, exchange=exchange)


def _fitted(decision: Decision, observation: Observation, *, must_fit: bool) -> Decision:
    """Arguments that still do not fit at the last try go to the executor, which rejects them."""
    tool = next(each for each in observation.tools if each.name == decision.action)
    given = arguments.fitted(decision.arguments, tool)
    if must_fit and (faults := arguments.faults(given, tool)):
        raise InvalidInput("invalid_arguments", f"Your arguments do not fit {tool.name}. {faults}")
    return replace(decision, arguments=given)
