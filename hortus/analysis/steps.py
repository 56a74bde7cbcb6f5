"""A turn's attempts and steps as users read them, put together from its records."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bus.storage.shared_texts import TextReader, json_or_text
from contracts import ids
from contracts.records import DONE, OK, RETRY, STARTED, Attempted, Called, Decided, Exchange, Record, Returned
from contracts.steps import Step, StepKind
from workers.model.providers import sdk_replies


class Attempt(Struct, frozen=True):
    """One try. `outcome` is `ok`, the class of its error or, for a tool, `started` or a person's answer.

    `prompt`, `reply` and `reasoning` are a language model's.
    """

    number: int
    outcome: str
    code: str | None
    detail: str
    duration_ms: float
    tokens_in: int = 0
    tokens_out: int = 0
    cost_usd: float = 0.0
    prompt: list[dict[str, str]] | None = None
    reply: str | None = None
    reasoning: str | None = None


class TurnStep(Struct, frozen=True, kw_only=True):
    """One call or timer inside a turn.

    input: a chat, the texts to embed, the body of an SDK's request, a tool's arguments or a timer's seconds.
    output: a reply's text, the body of an SDK's reply or the text of its stream, or a tool's result.
    outcome: `ok`, `pending`, or the class of its error. A tool may also be `rejected` or `failed`.
    attempts: its tries, with a person's answers. They do not repeat the input and the output.
    is_used: false if the policy did not ask for it again after a restart.
    cached_from: if its reply came from the cache, the request_id of the turn that had it on record.
    """

    name: str
    kind: StepKind
    model: str | None = None
    input: Any
    output: Any = None
    reasoning: str | None = None
    outcome: str
    code: str | None
    detail: str
    attempts: list[Attempt]
    is_used: bool = True
    duration_ms: float
    tokens_in: int = 0
    tokens_out: int = 0
    cost_usd: float = 0.0
    cached_from: str | None = None


def attempts_of(records: Iterable[Record | None], texts: TextReader) -> list[Attempt]:
    return [_attempt(number, record, texts) for number, record in enumerate(filter(None, records), 1)]


def is_own_try(record: Record) -> bool:
    """Whether the record is a try of the policy as a whole, and not of one of its steps."""
    if isinstance(record, Attempted):
        return record.queue == "model" and not record.step
    return isinstance(record, Decided) and record.decision is not None


def steps_of(records: Sequence[Record], texts: TextReader, policy: str) -> Iterator[TurnStep]:
    """`records` are those of one turn and of its tool calls. `policy` names the model of the built-in policy."""
    unused = {key for it in records if isinstance(it, Decided) for key in it.unused or ()}
    calls: dict[str, list[Record]] = {}
    for record in records:
        calls.setdefault(record.turn.request_id, []).append(record)
    for tries in _tries_by_step(records):
        last = tries[-1]
        if not (about := last.step if isinstance(last, Attempted) else None):
            yield _built_in_step(tries, texts, policy)
            continue
        if about.kind == "tool":
            step = _tool_step(about, calls.get(ids.step_id(last.turn.request_id, about.key), ()), texts)
        else:
            step = _own_step(about, tries, texts)
        yield replace(step, is_used=about.key not in unused)


def _tries_by_step(records: Sequence[Record]) -> list[list[Attempted | Decided]]:
    """A step ends at its outcome. A refused request that is asked again is paid for again, and is a new step."""
    steps, under_way = [], dict[str, list[Attempted | Decided]]()
    for record in records:
        if not (isinstance(record, Decided) or (isinstance(record, Attempted) and record.queue == "model")):
            continue
        about = record.step if isinstance(record, Attempted) else None
        key, outcome = about.key if about else "", record.outcome[0]
        if outcome in (RETRY, DONE):
            continue
        tries = under_way.setdefault(key, [])
        tries.append(record)
        if len(tries) == 1 if about else record.exchange:
            steps.append(tries)
        if record.exchange or outcome == OK:
            del under_way[key]
    return steps


def _built_in_step(tries: Sequence[Attempted | Decided], texts: TextReader, model: str) -> TurnStep:
    last = _attempt(len(tries), tries[-1], texts)
    return _step("ask", "decide", tries, texts, model=model, input=last.prompt, output=last.reply)


def _own_step(about: Step, tries: Sequence[Attempted | Decided], texts: TextReader) -> TurnStep:
    given: Any = texts.request(about.input)
    output: Any = said.reply if (said := tries[-1].exchange) else None
    if about.kind != "http":
        (given,) = given.values()
    elif output and "event-stream" in about.content_type:
        events = sdk_replies.read(output, is_stream=True).parts
        output = sdk_replies.streamed_text(events) or events
    elif output:
        output = json_or_text(output)
    return _step(about.kind, about.name, tries, texts, model=about.model or None, input=given, output=output)


def _tool_step(about: Step, records: Iterable[Record], texts: TextReader) -> TurnStep:
    arguments = next((it.call.arguments for it in records if isinstance(it, Called)), None)
    returned = next((it for it in records if isinstance(it, Returned)), None)
    tries: list[Record] = [it for it in records if isinstance(it, Attempted)]
    if returned and tries and tries[-1].outcome[0] == STARTED:  # That and its result are one call, not two.
        tries.pop()
    tries += filter(None, [returned])
    step = _step("tool", about.name, tries, texts, input=arguments, output=returned and returned.value)
    return step if returned else replace(step, outcome="pending")


def _step(kind: StepKind, name: str, tries: Sequence[Record], texts: TextReader, **own: Any) -> TurnStep:
    attempts = [replace(it, prompt=None, reply=None, reasoning=None) for it in attempts_of(tries, texts)]
    last = attempts[-1] if attempts else Attempt(0, "pending", None, "", 0)
    said: Exchange | None = getattr(tries[-1], "exchange", None) if tries else None
    return TurnStep(
        name=name or kind,
        kind=kind,
        reasoning=(said and said.reasoning) or None,
        outcome=last.outcome,
        code=last.code,
        detail=last.detail,
        attempts=attempts,
        duration_ms=round(sum(it.duration_ms for it in attempts), 3),
        tokens_in=last.tokens_in,
        tokens_out=last.tokens_out,
        cost_usd=last.cost_usd,
        cached_from=(said and said.cached_from) or None,
        **own,
    )


def _attempt(number: int, record: Record, texts: TextReader) -> Attempt:
    detail = record.detail if isinstance(record, Attempted | Returned) else ""
    basics = number, *record.outcome, detail, record.duration_ms
    said: Exchange | None = getattr(record, "exchange", None)
    if said is None:
        return Attempt(*basics)
    system = [{"role": "system", "content": texts.text(said.system)}] if said.system else []
    costs = said.tokens_in, said.tokens_out, said.cost_usd
    return Attempt(*basics, *costs, system + said.chat, said.reply, said.reasoning or None)
