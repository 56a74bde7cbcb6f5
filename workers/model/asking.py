"""Asking a language model. A reply that cannot be used is recorded, and the next step shows the model its mistake.

The built-in policy and `Turn.ask` both do that here. They differ in how they read a reply and record it.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Protocol

from msgspec import UnsetType
from msgspec.structs import replace

from bus.commit_plan import Commit
from contracts.errors import InvalidInput, ModelRefused
from contracts.model import Chat, Completion, LanguageModel
from contracts.records import OK, Attempted, Decided, Exchange
from contracts.steps import Step
from workers.loop.failures import failed
from workers.loop.task import StepTask
from workers.model import cache
from workers.model.prompts import Schema, correction
from workers.model.replies import is_all_reasoning
from workers.model.steps import Steps
from workers.redaction import environment_secrets

MOST_REPLIES = 3
_WARMING_UP_S = 300
_FEWEST_WORDS_TO_JUDGE = 1000


class Question(Protocol):
    """`schema` is that of the reply, and `reminder` tells a model that made a mistake what to send."""

    schema: Schema | None
    reminder: str

    def key(self, chat: Chat, number: int) -> str:
        """The key of its step with this `number`, counted from 0."""

    def body(self, chat: Chat) -> bytes:
        """All that is asked in the step whose key was made last."""

    def about(self, key: str, chat: Chat) -> Step | UnsetType: ...

    def hide(self, text: str, secrets: Collection[str], /) -> str:
        """A part of the reply, without its secrets."""

    def exchange(self, chat: Chat, completion: Completion, secrets: Collection[str]) -> Exchange: ...

    def check(self, completion: Completion, exchange: Exchange, *, is_last: bool) -> Decided | None:
        """Raises `InvalidInput` for a mistake, in words for the model. A Decided ends the turn."""

    def check_cached(self, chat: Chat, found: Attempted | Decided, exchange: Exchange) -> Decided | None:
        """The same as `check`, for a reply from the cache. `exchange` is the copy of it."""


async def ask(steps: Steps, model: LanguageModel, chat: Chat, question: Question) -> Attempted | Decided:
    """The record of the first reply that can be used, or else of the last one."""
    for number in range(MOST_REPLIES):
        key = question.key(chat, number)
        request = cache.request_key(steps, cache.identity(model), question.body(chat))
        record: Attempted | Decided | None = steps.replayed(key)
        if record is None and (found := await cache.cached(steps, request, model)):
            record = await _reused(
                steps, StepTask.of(steps.task, question.about(key, chat)), chat, question, found
            )
        if record is None:
            job = partial(_request, steps, model, chat, question, request, is_last=number + 1 == MOST_REPLIES)
            record = await steps.call(job, question.about(key, chat))
        if isinstance(record, Decided) or record.verdict == OK:
            break
        assert record.exchange is not None
        chat = [*chat, *correction(record.exchange.reply, f"{record.detail}\n{question.reminder}")]
    assert record is not None
    return record


async def warm_up(model: object, step: StepTask) -> None:
    if begin := getattr(model, "warm_up", None):
        step.allow(_WARMING_UP_S)
        await begin()
        step.allow(step.run.header.limits.call_timeout_s)


async def _reused(
    steps: Steps, step: StepTask, chat: Chat, question: Question, found: Attempted | Decided
) -> Attempted | Decided:
    exchange = cache.copy_of(found)
    try:
        if decided := question.check_cached(chat, found, exchange):
            return decided
        record = step.attempt(OK, "cut_off" if found.outcome[1] == "cut_off" else None, exchange=exchange)
    except InvalidInput as error:
        record = step.attempt(error.error_class, error.code, str(error), exchange=exchange)
    await steps.record(step, Commit([record]))
    return record


async def _request(
    steps: Steps,
    model: LanguageModel,
    chat: Chat,
    question: Question,
    request: cache.RequestKey,
    step: StepTask,
    *,
    is_last: bool,
) -> Commit:
    await warm_up(model, step)
    completion = await model.complete(chat, schema=question.schema, seed=_seed(step))
    secrets = environment_secrets().values()
    completion = _changed(completion, lambda text: question.hide(text, secrets))
    exchange = replace(question.exchange(chat, completion, secrets), request=request)
    _warn_if_cut(steps, model, chat, completion.tokens_in)
    try:
        _require_answer(completion, model, steps.turn.actor_id)
        decided = question.check(completion, exchange, is_last=is_last)
    except InvalidInput as error:
        holds = (
            failed(step.run.header, error, steps.turn.request_id).holds
            if isinstance(error, ModelRefused)
            else []
        )
        return Commit(
            [step.attempt(error.error_class, error.code, str(error), exchange=exchange)], holds=holds
        )
    return Commit(
        [decided or step.attempt(OK, "cut_off" if completion.is_cut_off else None, exchange=exchange)]
    )


def _changed(completion: Completion, change: Callable[[str], str]) -> Completion:
    calls = tuple((change(name), change(given)) for name, given in completion.tool_calls)
    texts = {name: change(getattr(completion, name)) for name in ("text", "reasoning", "refusal")}
    return replace(completion, tool_calls=calls, **texts)


def _seed(step: StepTask) -> int:
    """Each reply has a seed of its own, since with one seed a model tends to repeat its mistake."""
    key = step.about and step.about.key
    bought = sum(each.exchange is not None and (each.step and each.step.key) == key for each in step.attempts)
    return (step.message.observation.seed + (int(key, 16) if key else 0) + bought) % 2**31


def _require_answer(completion: Completion, model: LanguageModel, actor_id: str) -> None:
    """Asking again would most likely buy the same."""
    if completion.refusal:
        raise ModelRefused(
            "content_refused", f"{model} refused to answer for {actor_id}: {completion.refusal:.400}"
        )
    if is_all_reasoning(completion):
        raise ModelRefused(
            "reasoning_too_long",
            f"{model} spent all {completion.tokens_out:,} tokens of its reply for {actor_id} on reasoning. Fork the "
            "run with a policy_uri that has a larger max_tokens, a lower reasoning_effort or think=false.",
        )


def _warn_if_cut(steps: Steps, model: LanguageModel, chat: Chat, tokens_in: int) -> None:
    """Nearly every word takes a token or more, and no alphabet gets by with one token for 20 letters."""
    if sum(len(message["content"]) for message in chat) < max(5 * tokens_in, 2 * _FEWEST_WORDS_TO_JUDGE):
        return
    words = [word for message in chat for word in message["content"].split()]
    fewest = sum(1 + len(word) // (20 if word.isascii() else 4) for word in words if len(set(word)) > 1)
    if fewest < _FEWEST_WORDS_TO_JUDGE or tokens_in > 0.75 * fewest:
        return
    steps.warn(
        "prompt",
        f"{model} counted far fewer tokens than a prompt has, so its server has probably cut the prompt. Give the "
        "model a longer context there, or shorten the agent's instructions, view, history or memory.",
    )
