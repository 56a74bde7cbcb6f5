"""`Turn.ask`: a prompt that is sent word for word, and a reply that is text or a value of the user's type."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import UNSET

from contracts.encoding import encode
from contracts.errors import InvalidInput
from contracts.model import Chat, Completion, LanguageModel
from contracts.records import OK, Attempted, Decided, Exchange
from contracts.steps import Step
from workers.model import asking
from workers.model.prompts import fault_in_chat
from workers.model.replies import parted, read_object, shortened
from workers.model.shapes import Shape
from workers.model.steps import Steps, require_small
from workers.redaction import environment_secrets, redacted_json, without_keys


class InvalidReplies(InvalidInput):
    """No reply fitted the schema. If the policy does not catch this, its agent passes."""


async def ask(
    steps: Steps, model: LanguageModel, options: str, prompt: object, shape: Shape | None, name: str
) -> Any:
    """`options` is the query of the model's URI."""
    record = await asking.ask(
        steps, model, _as_chat(prompt), _UsersQuestion(steps, model, options, shape, name)
    )
    assert record.exchange is not None
    if record.outcome[0] != OK:
        detail = getattr(record, "detail", "")
        raise InvalidReplies(
            "invalid_replies", f"None of {asking.MOST_REPLIES} replies of {model} fits. {detail}"
        )
    return shape.read(read_object(record.exchange.reply)) if shape else record.exchange.reply


class _UsersQuestion:
    hide = staticmethod(without_keys)

    def __init__(
        self, steps: Steps, model: LanguageModel, options: str, shape: Shape | None, name: str
    ) -> None:
        self.schema = shape.schema if shape else None
        self._steps, self._model, self._options, self._shape, self._name = steps, model, options, shape, name
        self.reminder = (
            f"Reply again, with one JSON object that fits this schema:\n{shape.json.decode()}"
            if shape
            else ""
        )

    def key(self, chat: Chat, number: int) -> str:
        try:
            self._messages = require_small(encode(chat), "The prompt")
        except UnicodeError as error:
            raise InvalidInput("invalid_prompt", f"The prompt is not valid text: {error}.") from None
        return self._steps.key(
            "ask", self._name, repr(self._model), self._shape.json if self._shape else b"", self._messages
        )

    def body(self, chat: Chat) -> bytes:
        return b"ask %b %b" % (self._shape.json if self._shape else b"", self._messages)

    def about(self, key: str, chat: Chat) -> Step:
        clean = partial(redacted_json, secrets=environment_secrets().values())
        stored = self._steps.texts.stored({"messages": msgspec.Raw(self._messages)}, clean)
        return Step(
            key=key, kind="ask", name=self._name, model=str(self._model), options=self._options, input=stored
        )

    def exchange(self, chat: Chat, completion: Completion, secrets: Collection[str]) -> Exchange:
        thinking, answer = parted(completion)
        if answer == completion.text.strip() and not self._shape:
            answer = completion.text
        elif self._shape and completion.tool_calls:  # Some providers deliver JSON as the call of a tool.
            answer = completion.tool_calls[0][1]
        return Exchange(
            system=None,
            chat=[],
            reply=answer,
            reasoning=shortened(thinking) or UNSET,
            tokens_in=completion.tokens_in,
            tokens_out=completion.tokens_out,
            cost_usd=completion.cost_usd,
        )

    def check(self, completion: Completion, exchange: Exchange, *, is_last: bool) -> None:
        if self._shape is None:
            return
        try:
            self._shape.read(read_object(exchange.reply))
        except InvalidInput:
            if completion.is_cut_off:
                raise InvalidInput(
                    "cut_off", "Your reply was cut off at the limit of tokens. Be brief."
                ) from None
            raise
        except Exception:
            return  # The user's own check has a bug. It is raised again once the reply is on record.

    def check_cached(self, chat: Chat, found: Attempted | Decided, exchange: Exchange) -> None:
        """It is checked anew, since the schema's class may have checks that are no part of the request."""
        self.check(Completion(is_cut_off=found.outcome[1] == "cut_off"), exchange, is_last=False)


def _as_chat(prompt: object) -> Chat:
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    if not (isinstance(prompt, Sequence) and prompt):
        fault: str | None = f"{prompt!r:.80}"
    elif not (fault := fault_in_chat(prompt, ("system", "developer", "user", "assistant"))):
        return [dict(message) for message in prompt]
    raise InvalidInput(
        "invalid_prompt",
        f'turn.ask got {fault}. Give a text, or a list of {{"role": ..., "content": TEXT}}. For images or a '
        "provider's own tool calls, use its SDK with turn.http_client().",
    )
