"""One attempt with a language model. An invalid reply is recorded, and the next attempt shows it its mistake."""

from msgspec.structs import replace

from bus.commit_plan import Commit
from bus.storage.evidence import text_key
from contracts.errors import InvalidInput
from contracts.messages import Observation
from contracts.model import Completion, LanguageModel, Prompt
from contracts.records import Decided, Exchange, Observed
from workers.loop.task import Task
from workers.model.prompts import correction, opening, reply_schema
from workers.model.replies import read_decision, shown
from workers.redaction import redacted

MOST_REPLIES = 3
_WARMING_UP_S = 300


async def converse(
    task: Task[Observed], model: LanguageModel, observation: Observation, prompt: Prompt | None
) -> Commit:
    if warm_up := getattr(model, "warm_up", None):
        task.allow(_WARMING_UP_S)
        await warm_up()
        task.allow(task.run.header.limits.call_timeout_s)

    mistakes = [(attempt.exchange.reply, attempt.detail) for attempt in task.attempts if attempt.exchange]
    chat = opening(observation, prompt)
    for reply, mistake in mistakes:
        chat += correction(reply, mistake)
    seed = (observation.seed + len(mistakes)) % 2**31  # With one seed, a model tends to repeat its mistake.
    completion = _without_secrets(
        await model.complete(chat, schema=reply_schema(observation.tools), seed=seed)
    )

    # What all of an agent's prompts begin with is stored once, under its hash.
    stored = [{**message, "content": redacted(message["content"])} for message in chat]
    system = stored.pop(0)["content"] if stored[0]["role"] == "system" else None
    exchange = Exchange(
        system=None if system is None else text_key(system),
        chat=stored,
        reply=shown(completion),
        tokens_in=completion.tokens_in,
        tokens_out=completion.tokens_out,
        cost_usd=completion.cost_usd,
    )
    work = Commit(texts=[] if system is None else [system])
    turn = task.message.turn
    try:
        work.messages.append(
            Decided(turn=turn, decision=read_decision(completion, observation.tools), exchange=exchange)
        )
    except InvalidInput as error:
        work.messages.append(task.attempt(error.error_class, error.code, str(error), exchange=exchange))
        if len(mistakes) + 1 >= MOST_REPLIES:
            work.messages.append(Decided(turn=turn, decision=None))
    return work


def _without_secrets(completion: Completion) -> Completion:
    return replace(
        completion,
        text=redacted(completion.text),
        reasoning=redacted(completion.reasoning),
        tool_calls=tuple((redacted(name), redacted(arguments)) for name, arguments in completion.tool_calls),
    )
