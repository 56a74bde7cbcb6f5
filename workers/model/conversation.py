"""One attempt with a language model. An invalid reply is recorded, and the next attempt shows it its mistake."""

from collections.abc import Collection

from msgspec import UNSET
from msgspec.structs import replace

from bus.commit_plan import Commit
from bus.storage import headers
from bus.storage.evidence import text_key
from contracts.errors import InvalidInput, ModelRefused
from contracts.holds import PASSABLE
from contracts.messages import Decision, Observation
from contracts.model import Chat, Completion, LanguageModel, Prompt
from contracts.records import Decided, Exchange, Observed
from workers.loop.failures import failed
from workers.loop.task import Task
from workers.model import arguments
from workers.model.prompts import correction, opening, reply_schema
from workers.model.replies import is_all_reasoning, read_decision, shortened, shown
from workers.redaction import environment_secrets, redacted

MOST_REPLIES = 3
_WARMING_UP_S = 300
_FEWEST_WORDS_TO_JUDGE = 1000


async def converse(
    task: Task[Observed], model: LanguageModel, observation: Observation, prompt: Prompt | None
) -> Commit:
    if warm_up := getattr(model, "warm_up", None):
        task.allow(_WARMING_UP_S)
        await warm_up()
        task.allow(task.run.header.limits.call_timeout_s)

    replies = [(attempt, attempt.exchange.reply) for attempt in task.attempts if attempt.exchange]
    mistakes = [(reply, attempt.detail) for attempt, reply in replies if attempt.code not in PASSABLE]
    chat = opening(observation, prompt)
    for reply, mistake in mistakes:
        chat += correction(reply, mistake)
    seed = (observation.seed + len(replies)) % 2**31  # With one seed, a model tends to repeat its mistake.
    completion = await model.complete(chat, schema=reply_schema(observation.tools), seed=seed)

    secrets = environment_secrets().values()
    completion = _without_secrets(completion, secrets)
    # What all of an agent's prompts begin with is stored once, under its hash.
    stored = [{**message, "content": redacted(message["content"], secrets)} for message in chat]
    system = stored.pop(0)["content"] if stored[0]["role"] == "system" else None
    exchange = Exchange(
        system=None if system is None else text_key(system),
        chat=stored,
        reply=shown(completion),
        reasoning=(task.run.spec.schema_version > 1 and shortened(completion.reasoning)) or UNSET,
        tokens_in=completion.tokens_in,
        tokens_out=completion.tokens_out,
        cost_usd=completion.cost_usd,
    )
    work = _outcome(task, model, observation, completion, exchange, is_last=len(mistakes) + 1 >= MOST_REPLIES)
    work.texts = [] if system is None else [system]
    work.fields = _warning_if_cut(model, chat, completion.tokens_in)
    return work


def _outcome(
    task: Task[Observed],
    model: LanguageModel,
    observation: Observation,
    completion: Completion,
    exchange: Exchange,
    *,
    is_last: bool,
) -> Commit:
    turn = task.message.turn
    try:
        _require_answer(completion, model, turn.actor_id)
        decision = _fitted(read_decision(completion, observation.tools), observation, must_fit=not is_last)
        return Commit([Decided(turn=turn, decision=decision, exchange=exchange)])
    except InvalidInput as error:
        work = Commit([task.attempt(error.error_class, error.code, str(error), exchange=exchange)])
        if isinstance(error, ModelRefused):
            work.holds = failed(task.run.header, error, turn.request_id).holds
        elif is_last:
            work.messages.append(Decided(turn=turn, decision=None))
        return work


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


def _fitted(decision: Decision, observation: Observation, *, must_fit: bool) -> Decision:
    """Arguments that still do not fit at the last try go to the executor, which rejects them."""
    tool = next(each for each in observation.tools if each.name == decision.action)
    given = arguments.fitted(decision.arguments, tool)
    if must_fit and (faults := arguments.faults(given, tool)):
        raise InvalidInput("invalid_arguments", f"Your arguments do not fit {tool.name}. {faults}")
    return replace(decision, arguments=given)


def _warning_if_cut(model: LanguageModel, chat: Chat, tokens_in: int) -> dict[str, object]:
    """Nearly every word takes a token or more, and no alphabet gets by with one token for 20 letters."""
    if sum(len(message["content"]) for message in chat) < max(5 * tokens_in, 2 * _FEWEST_WORDS_TO_JUDGE):
        return {}
    words = [word for message in chat for word in message["content"].split()]
    fewest = sum(1 + len(word) // (20 if word.isascii() else 4) for word in words if len(set(word)) > 1)
    if fewest < _FEWEST_WORDS_TO_JUDGE or tokens_in > 0.75 * fewest:
        return {}
    return headers.warning_fields(
        "prompt",
        f"{model} counted far fewer tokens than a prompt has, so its server has probably cut the prompt. Give the "
        "model a longer context there, or shorten the agent's instructions, view, history or memory.",
    )


def _without_secrets(completion: Completion, secrets: Collection[str]) -> Completion:
    calls = tuple(
        (redacted(name, secrets), redacted(given, secrets)) for name, given in completion.tool_calls
    )
    texts = {name: redacted(getattr(completion, name), secrets) for name in ("text", "reasoning", "refusal")}
    return replace(completion, tool_calls=calls, **texts)
