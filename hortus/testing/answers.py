"""A model that says what a test tells it to. It answers the built-in policy, `turn.ask` and users' SDKs."""

import re
import zlib
from collections import Counter
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from contracts.encoding import encode, storable
from contracts.errors import InvalidInput
from contracts.messages import Decision
from contracts.model import Chat, Completion, EmbeddingModel, Embeddings, LanguageModel
from contracts.records import TurnInfo
from hortus.testing import dialects
from workers.model.outside import Outside, Response
from workers.model.providers import prices
from workers.model.providers.model import ChatModel

_DIMENSIONS = 256


class ModelRequest(Struct, frozen=True, kw_only=True):
    """What a function in `answers` is asked.

    name: the label that `turn.ask` was given.
    schema: the JSON Schema that `turn.ask` or the built-in policy wants the reply in.
    body: the whole of an SDK's request.
    """

    actor_id: str
    tick: int
    model: str
    messages: list[dict[str, Any]]
    name: str = ""
    schema: dict[str, Any] | None = None
    body: dict[str, Any] | None = None


class Unscripted(Outside):
    skips_timers = True


class Scripted(Unscripted):
    def __init__(self, answers: Any) -> None:
        self._answers = list(answers) if isinstance(answers, list | tuple) else [answers]
        self._given = Counter[str]()
        if not self._answers:
            raise InvalidInput("invalid_option", "`answers` is empty. Give at least one, or leave it out.")

    def answer(self, request: ModelRequest) -> Any:
        answer = self._answers[min(self._given[request.actor_id], len(self._answers) - 1)]
        self._given[request.actor_id] += 1
        return answer(request) if callable(answer) else answer

    def language_model(self, model: LanguageModel, turn: TurnInfo, name: str) -> LanguageModel:
        return _Model(self, model, turn, name)

    def embedding_model(self, model: EmbeddingModel) -> EmbeddingModel:
        return _Embedder(model)

    async def send(
        self, turn: TurnInfo, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> Response:
        path = urlsplit(url).path
        if path.endswith("/embeddings"):
            texts = (asked := msgspec.json.decode(body))["input"]
            vectors = [_vector(str(text)) for text in (texts if isinstance(texts, list) else [texts])]
            return 200, *dialects.embeddings(asked, vectors, _tokens(body))
        if (write := dialects.writer_for(path)) is None:
            raise InvalidInput(
                "unscripted_request",
                f"`answers` cannot answer {method} {path}. It knows chat completions, Responses, embeddings and "
                "Anthropic's messages.",
            )
        asked = msgspec.json.decode(body)
        chat = asked.get("messages", asked.get("input", []))
        messages = [{"role": "user", "content": chat}] if isinstance(chat, str) else chat
        answer = self.answer(
            ModelRequest(
                actor_id=turn.actor_id,
                tick=turn.tick,
                model=asked.get("model", ""),
                messages=messages,
                body=asked,
            )
        )
        tool, text = (answer.action, answer.arguments) if isinstance(answer, Decision) else ("", answer)
        said = dialects.Said(text := _as_text(text), tool, _tokens(body), _tokens(text), len(messages))
        return 200, *write(asked, said)


class _StandIn:
    """Steps are keyed and labelled by their model's text, so it has that of the real one."""

    def __init__(self, real: object) -> None:
        self._real = real

    def __repr__(self) -> str:
        return repr(self._real)

    def __str__(self) -> str:
        return str(self._real)

    def _cost_usd(self, tokens_in: int, tokens_out: int) -> float:
        if not isinstance(self._real, ChatModel):
            return 0.0
        return prices.cost_usd(self._real, tokens_in=tokens_in, tokens_out=tokens_out)


class _Model(_StandIn):
    def __init__(self, script: Scripted, real: LanguageModel, turn: TurnInfo, name: str) -> None:
        super().__init__(real)
        self._script, self._turn, self._name = script, turn, name

    def check(self, *, needs_price: bool) -> None:
        """The real model has been checked already."""

    async def complete(self, chat: Chat, *, schema: dict[str, Any] | None, seed: int) -> Completion:
        actor_id, tick = self._turn.actor_id, self._turn.tick
        request = ModelRequest(
            actor_id=actor_id, tick=tick, model=str(self), messages=list(chat), name=self._name, schema=schema
        )
        answer = self._script.answer(request)
        if not isinstance(answer, str) and schema and list(schema.get("properties", ())) == ["value"]:
            answer = _wrapped(answer)
        tokens_in, tokens_out = _tokens(encode(chat)), _tokens(text := _as_text(answer))
        cost_usd = self._cost_usd(tokens_in, tokens_out)
        return Completion(text=text, tokens_in=tokens_in, tokens_out=tokens_out, cost_usd=cost_usd)


class _Embedder(_StandIn):
    async def embed(self, texts: list[str]) -> Embeddings:
        tokens = sum(map(_tokens, texts))
        return Embeddings(list(map(_vector, texts)), tokens, self._cost_usd(tokens, 0))


def _wrapped(answer: Any) -> Any:
    """A type that is no object, such as a list, is asked for as an object's `value`."""
    plain = msgspec.json.decode(_as_text(answer))
    return plain if isinstance(plain, dict) and list(plain) == ["value"] else {"value": plain}


def _as_text(answer: Any) -> str:
    if answer is None:
        raise InvalidInput(
            "invalid_option", "An answer is None. Did a function in `answers` forget to return?"
        )
    return answer if isinstance(answer, str) else storable(answer, "An answer").decode()


def _tokens(text: str | bytes) -> int:
    return 1 + len(text) // 4


def _vector(text: str) -> list[float]:
    """Texts that share words get vectors that are near each other."""
    counts = Counter(zlib.crc32(word.encode()) % _DIMENSIONS for word in re.findall(r"\w+", text.lower()))
    return [float(counts[place]) for place in range(_DIMENSIONS)]
