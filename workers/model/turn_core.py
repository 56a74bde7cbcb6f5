"""What is behind a `Turn` and a `SyncTurn`: the steps, the notes and the state of one run through a policy.

Its coroutines run on the run's event loop. `awaited` and `blocking` get them there from anywhere else.
"""

import asyncio
import concurrent.futures
import math
from collections.abc import Coroutine, Iterable
from contextvars import ContextVar
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeVar

from contracts.errors import InvalidInput
from contracts.messages import MemoryItem
from contracts.steps import Kept
from workers.engine.agent_state import Past
from workers.engine.builtin_actions import MAX_TEXT_CHARS
from workers.engine.memory import MemoryIndex
from workers.model import questions, timers
from workers.model.kept_state import KeptState
from workers.model.outside import Outside
from workers.model.providers.model import ChatModel
from workers.model.providers.options import Price
from workers.model.providers.uris import language_model
from workers.model.shapes import shape_of
from workers.model.steps import Steps
from workers.model.tool_steps import ToolSteps
from workers.redaction import redacted
from workers.usercode.stored_code import imports_of

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from workers.model.sdk_steps import Reply, SdkRequest
    from workers.model.transport import Transport

T = TypeVar("T")

MOST_NOTES = 1000
_LONGEST_SLEEP_S = 1e9

current = ContextVar["TurnCore | None"]("turn", default=None)


class TurnCore:
    """`policy` is the loaded object, and `home` has the globals of its module."""

    def __init__(self, steps: Steps, outside: Outside, policy: object, home: dict[str, Any]) -> None:
        self.steps, self.tools, self.policy = steps, ToolSteps(steps), policy
        self.has_given_client = False
        self._outside, self._home, self._run = outside, home, steps.task.run
        self._past: Past = steps.task.prepared or Past()
        self._loop = asyncio.get_running_loop()
        self._embedding: dict[asyncio.Event, set[str]] = {}
        self._notes: list[str] = []
        self._state: KeptState | None = None

    async def awaited(self, job: Coroutine[Any, Any, T]) -> T:
        self._require_own_turn(job)
        if asyncio.get_running_loop() is self._loop:
            return await job
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(job, self._loop))

    def blocking(self, job: Coroutine[Any, Any, T]) -> T:
        self._require_own_turn(job)
        if asyncio._get_running_loop() is self._loop:
            job.close()
            raise InvalidInput(
                "blocking_step",
                "A blocking step was taken on the event loop, where it would wait for ever. In an `async def`, "
                "use turn.http_client() and await the call. Or make the policy a plain `def`.",
            )
        try:
            return asyncio.run_coroutine_threadsafe(job, self._loop).result()
        except concurrent.futures.CancelledError:
            raise asyncio.CancelledError from None  # Unlike the other, no `except Exception` catches it.

    async def ask(self, uri: object, prompt: object, schema: Any, name: object) -> Any:
        name = _label(name)
        model = self._outside.language_model(await self._model(uri), self.steps.turn, name)
        if isinstance(schema, dict | list):
            raise InvalidInput(
                "invalid_schema", "A schema is a Struct, a dataclass or a pydantic model, not JSON."
            )
        if schema is not None and ("shape", schema) not in self._run.cache:
            with imports_of(self.policy):
                self._run.cache["shape", schema] = shape_of(schema)
        shape, options = self._run.cache.get(("shape", schema)), str(uri).partition("?")[2]
        return await questions.ask(self.steps, model, options, prompt, shape, name)

    async def embed(self, uri: object, texts: Any) -> list[list[float]]:
        is_list = isinstance(texts, Iterable) and not isinstance(texts, str)
        listed: list[Any] = list(texts) if is_list else [None]
        if not all(isinstance(text, str) and text for text in listed):
            raise InvalidInput(
                "invalid_option", f"turn.embed takes a list of texts that are not empty, not {texts!r:.60}."
            )
        rows: list[list[float]] = (await self._vectors(uri, listed, "")).tolist()
        return rows

    async def recall(self, query: object, count: object, uri: object) -> list[str]:
        if not (isinstance(query, str) and isinstance(count, Integral) and int(count) >= 0):
            raise InvalidInput("invalid_option", "turn.recall takes a text, and a whole number for k.")
        turn, count = self.steps.turn, int(count)
        new = (MemoryItem(actor_id=turn.actor_id, text=text, tick=turn.tick) for text in self._notes)
        notes = [*self._past.notes, *new]
        if not (notes and count):
            return []
        if uri is None or not query:
            return [note.text for note in MemoryIndex().ranked(notes, query, count)]
        from workers.model import vectors

        rows = await self._vectors(uri, [query, *(note.text for note in notes)], "recall")
        return [notes[place].text for place in vectors.nearest(rows[0], rows[1:], count)]

    async def sleep(self, seconds: object) -> None:
        if not (isinstance(seconds, Real) and math.isfinite(seconds) and float(seconds) <= _LONGEST_SLEEP_S):
            raise InvalidInput(
                "invalid_option", f"turn.sleep takes a number of seconds, not {seconds!r:.60}."
            )
        await timers.sleep(self.steps, max(0.0, float(seconds)), is_skipped=self._outside.skips_timers)

    def remember(self, text: object) -> None:
        if not (isinstance(text, str) and 0 < len(text := redacted(text)) <= MAX_TEXT_CHARS):
            given = f"{len(text):,} characters" if isinstance(text, str) else f"{text!r:.60}"
            raise InvalidInput(
                "invalid_note", f"A note is a text of 1 to {MAX_TEXT_CHARS:,} characters, not {given}."
            )
        if len(self._notes) >= MOST_NOTES:
            raise InvalidInput("invalid_note", f"One turn may take at most {MOST_NOTES:,} notes.")
        self._notes.append(text)

    def state(self) -> KeptState:
        if self._state is None:
            with imports_of(self.policy):
                self._state = KeptState(self._past.state, self._home)
        return self._state

    def kept(self) -> Kept | None:
        with imports_of(self.policy):
            change = self._state.change() if self._state else None
        return Kept(tuple(self._notes), change) if self._notes or change else None

    def transport(self, price_in: float | None, price_out: float | None) -> "Transport":
        from workers.model.sdk_steps import respond
        from workers.model.transport import Transport

        def job(request: "SdkRequest") -> Coroutine[Any, Any, "Reply"]:
            return respond(self.steps, self._outside, request)

        self.has_given_client = True
        price = None if price_in is None and price_out is None else _price(price_in, price_out)
        return Transport(lambda it: self.awaited(job(it)), lambda it: self.blocking(job(it)), price)

    async def _vectors(self, uri: object, texts: list[str], name: str) -> "NDArray[np.float32]":
        """Calls that share a text go one after the other, since side by side both would pay for it."""
        from workers.model import vectors

        model = self._outside.embedding_model(await self._model(uri))
        while ahead := [end for end, theirs in self._embedding.items() if not theirs.isdisjoint(texts)]:
            await ahead[0].wait()
        self._embedding[ended := asyncio.Event()] = set(texts)
        try:
            return await vectors.embed(self.steps, model, texts, name)
        finally:
            del self._embedding[ended]
            ended.set()

    async def _model(self, uri: object) -> ChatModel:
        if not isinstance(uri, str):
            raise InvalidInput("unknown_policy", f"A model is a URI such as ollama://qwen3, not {uri!r:.60}.")
        model, needs_price = language_model(uri), self._run.header.limits.usd is not None
        if (uri, needs_price) not in self._run.cache:
            await self.steps.hold_on_error(partial(model.check, needs_price=needs_price))
            self._run.cache[uri, needs_price] = True
        return model

    def _require_own_turn(self, job: Coroutine[Any, Any, Any]) -> None:
        """A client that outlives its turn would put one agent's requests on record for another."""
        if current.get() not in (None, self) or (self.steps.is_closed and not self.steps.stopped):
            job.close()
            raise InvalidInput(
                "other_turn",
                "This Turn, client or tool belongs to another turn. Make them anew in each turn, and do not keep "
                "them in a global or on the policy.",
            )
        if self._loop.is_closed():
            job.close()
            raise asyncio.CancelledError


def _label(name: object) -> str:
    if not isinstance(name, str | None):
        raise InvalidInput("invalid_option", f"A step's name is a text, not {name!r:.60}.")
    return redacted(name[:200]) if name else ""


def _price(*given: object) -> Price:
    if not all(isinstance(each, Real) and 0 <= float(each) <= 1000 for each in given):
        raise InvalidInput(
            "invalid_option", "Give both input_cost_per_token and output_cost_per_token, in dollars."
        )
    return Price(*(float(each) for each in given if isinstance(each, Real)))
