"""Interviews and labels. Each is a study of its own that belongs to the run it asks about, and never changes that.

Its name has a hash of the question, and each of its cells a hash of all that it sends. So the same question finds
its answers again, also in an archive, and pays only for the episodes that are new.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from hashlib import sha256
from itertools import count
from numbers import Integral
from typing import Any, NamedTuple

import msgspec

from bus.storage import catalogue, evidence, headers, log
from bus.storage.headers import Header
from bus.storage.specs import read_spec
from contracts.encoding import encode
from contracts.errors import InvalidInput, alternatives
from contracts.records import OK, Attempted
from contracts.spec import Agent, CacheMode, Limits, RunSpec
from hortus.runs.artifacts import episode_prefix
from hortus.runs.handle import Handle
from hortus.runs.options import ResumeOptions
from hortus.runs.reply_cache import mode_of
from hortus.runs.server import Server
from hortus.spec.pin import pin
from hortus.spec.validate import checked_limits, require_type
from hortus.studies import growth, questions
from hortus.studies.cells import Cell, caveats, holds_of
from hortus.studies.columns import labels_of
from hortus.studies.driver import Sim, cells_of, sim_in
from hortus.studies.questions import Question
from hortus.studies.respondent import Respondent
from hortus.studies.schedule import Matchup, PackedSpec, Value
from hortus.studies.tables import warn
from workers.model.providers.uris import language_model, refuse_secrets
from workers.model.replies import read_object
from workers.model.shapes import Shape

Rows = list[dict[str, Any]]

_QUESTIONS_PER_EPISODE = 1000


class _Source(NamedTuple):
    labels: dict[str, Value]
    run: Header


class _Batch(NamedTuple):
    """Questions about one run, which are played as one episode."""

    source: _Source
    seed: int
    questions: list[Question]
    subject: str


def ask(
    about: Handle,
    text: str,
    schema: Any,
    model: str | None,
    options: ResumeOptions,
    at_tick: Any,
    agents: Any,
) -> Rows:
    inquiry = _Inquiry(about, text, schema, model, options)
    require_type("at_tick", at_tick, Integral | None, "a whole number")
    at_tick = None if at_tick is None else int(at_tick)
    if (
        at_tick is not None
        and inquiry.runs
        and not 0 <= at_tick <= (last := max(it.ticks for it in inquiry.runs))
    ):
        raise InvalidInput("unknown_tick", f"{about.name} has no tick {at_tick}. Choose from 0 to {last}.")
    require_type("agents", agents, Iterable | None, "a list of agents' ids")
    agents = None if agents is None else [agents] if isinstance(agents, str) else list(map(str, agents))
    known = {it for run in inquiry.runs for it in read_spec(about.store, run.uid, run.generation).agents}
    for stranger in sorted(set(agents or ()) - known) if known else ():
        raise InvalidInput(
            "unknown_agent", f"{about.name} has no agent {stranger}. {alternatives(stranger, known)}"
        )
    return inquiry.rows("ask", lambda run: questions.interview(about.store, run, text, at_tick, agents))


def label(about: Handle, kind: str, text: str, schema: Any, model: str, options: ResumeOptions) -> Rows:
    require_type("model", model, str, "a model's URI, such as ollama://qwen3")
    inquiry = _Inquiry(about, text, schema, model, options)
    rows = inquiry.rows("label", lambda run: questions.labelling(about.store, run, kind, text))
    if inquiry.runs and not rows:
        logs = (log.events(about.store, run.uid, after=0, until=run.length) for run in inquiry.runs)
        choices = alternatives(str(kind), {event.kind for events in logs for _, event in events})
        raise InvalidInput("unknown_key", f"{about.name} has no event of the kind {kind}. {choices}")
    return rows


class _Inquiry:
    def __init__(
        self, about: Handle, text: str, schema: Any, model: str | None, options: ResumeOptions
    ) -> None:
        if not (isinstance(text, str) and text.strip() and text.encode(errors="ignore").decode() == text):
            raise InvalidInput("invalid_option", f"The question must be a text, not {text!r:.60}.")
        require_type("model", model, str | None, "a model's URI, such as ollama://qwen3")
        refuse_secrets(model or "")
        self._about, self._text, self._model, self._options = about, text, model, options
        self._shape = None if schema is None else Shape(schema)
        self._schema = self._shape.json.decode() if self._shape else None
        self._fields = (
            list(self._shape.schema["properties"])
            if self._shape and not self._shape.is_wrapped
            else ["answer"]
        )
        self._sources = list(_sources(about))
        self.runs = [source.run for source in self._sources]

    def rows(self, verb: str, questions_of: Callable[[Header], Iterable[Question]]) -> Rows:
        batches = [
            batch for source in self._sources for batch in self._batches(source, questions_of(source.run))
        ]
        if not batches:
            return []
        for field in sorted({*batches[0].source.labels, *batches[0].questions[0].row} & {*self._fields}):
            raise InvalidInput(
                "invalid_schema", f"The rows have a column {field} already. Rename the schema's field."
            )
        name = f"{episode_prefix(self._about.header())}{verb}-{_hash(self._text, self._schema, self._model)[:10]}"
        cells = self._cells(name)
        if not all((cell := cells.get(batch.subject)) and cell.result for batch in batches):
            self._play(name, batches, is_new=not cells)
            cells = self._cells(name)
        rows, unanswered = [], 0
        for batch in batches:
            replies = self._replies(cells.get(batch.subject))
            for question in batch.questions:
                answer = self._answer(replies.get(question.id))
                unanswered += answer is None
                rows.append(batch.source.labels | question.row | dict.fromkeys(self._fields) | (answer or {}))
        if unanswered:
            warn(
                [
                    f"{unanswered:,} of the {len(rows):,} rows have no answer. {self._why(name, cells.values())}"
                ]
            )
        return rows

    def _batches(self, source: _Source, found: Iterable[Question]) -> Iterator[_Batch]:
        asked = [each._replace(model=self._model or each.model) for each in found]
        seed = read_spec(self._about.store, source.run.uid, source.run.generation).seed
        for first in range(0, len(asked), _QUESTIONS_PER_EPISODE):
            some = asked[first : first + _QUESTIONS_PER_EPISODE]
            yield _Batch(source, seed, some, _hash(seed, [(it.id, it.chat, it.model) for it in some])[:24])

    def _header(self, name: str) -> Header | None:
        uid = catalogue.find(self._about.store, name)
        return headers.require(self._about.store, uid) if uid else None

    def _cells(self, name: str) -> dict[Value, Cell]:
        cells = cells_of(self._about.other(run)) if (run := self._header(name)) else []
        return {cell.episode.conditions["subject"]: cell for cell in cells}

    def _play(self, name: str, batches: Sequence[_Batch], *, is_new: bool) -> None:
        about = self._about.writable()
        if not isinstance(about.backend, Server):
            raise InvalidInput("invalid_option", "A run of the test kit has no model to ask. Use hortus.run.")
        given = self._options.limits or (self._header(name) or about.header()).limits
        cache = self._cache() if self._options.cache is None else self._options.cache
        keys, limits = (f"e{number}" for number in count()), checked_limits(given)
        distinct = {batch.subject: batch for batch in batches}.values()
        matchups = tuple(self._matchup(batch, next(keys), limits, cache) for batch in distinct)
        # Asked again of a run that has grown, a batch has some old questions among its new ones.
        sim = Sim(matchups, None, cache or not is_new)
        options = self._options.but(limits=limits, cache=None)
        growth.play(about.backend, name, sim, options, parent=about.uid)

    def _cache(self) -> CacheMode:
        spec = self._about.spec()
        return sim_in(spec, self._about.name).cache if spec.driver else mode_of(spec)

    def _matchup(self, batch: _Batch, key: str, limits: Limits, cache: CacheMode) -> Matchup:
        run, agents = batch.source.run, []
        is_foreign = read_spec(self._about.store, run.uid, run.generation).needs_consent
        if is_foreign and not self._model and cache != "only":
            raise InvalidInput(
                "code_changed",
                f"{run.name} came from an archive, which could send your key to any address. Name a model=URI.",
            )
        for each in batch.questions:
            if each.model is None:
                raise InvalidInput(
                    "unknown_policy",
                    f"{each.id} in {run.name} has asked no model by its URI. Name one to answer for it: model=URI.",
                )
            policy, chat = Respondent(each.model, self._schema), encode(each.chat).decode()
            agents.append(Agent(each.id, policy, chat, messages=False, memory=0, history=0))
        models = dict.fromkeys(str(each.model) for each in batch.questions)
        for model in map(language_model, models):
            model.check(needs_price=limits.usd is not None)
        spec = PackedSpec.of(pin(RunSpec(agents=agents, max_ticks=1), limits).spec)
        labels = run.name, ",".join(model.partition("?")[0] for model in models)
        return Matchup(*labels, spec, 0, 0, None, {"subject": batch.subject}, {key: batch.seed})

    def _replies(self, cell: Cell | None) -> dict[str, str]:
        records = evidence.scan(self._about.store, cell.run.uid) if cell and cell.run else ()
        tries = (each for each in records if isinstance(each, Attempted) and each.verdict == OK)
        return {each.turn.actor_id: each.exchange.reply for each in tries if each.exchange}

    def _answer(self, reply: str | None) -> dict[str, Any] | None:
        if reply is None or self._shape is None:
            return None if reply is None else {"answer": reply}
        try:  # The user's class fills in its defaults, and may have checks that its JSON Schema lacks.
            value = self._shape.read(read_object(reply))
        except InvalidInput:
            return None
        return {"answer": value} if self._shape.is_wrapped else _fields_of(value)

    def _why(self, name: str, cells: Iterable[Cell]) -> str:
        run = self._header(name)
        if run and (holds := holds_of(self._about.store, run, cells)):
            return (
                f"{name} is paused. {holds[0].message} Ask the same again to go on, with limits= if need be."
            )
        return f"No reply to them fits the schema. The replies are in: hortus table {name} steps"


def _sources(about: Handle) -> Iterator[_Source]:
    if not (run := about.header()).driver:
        yield _Source({}, run)
        return
    cells = cells_of(about)
    warn(caveats(about.name, cells))
    for cell in cells:
        if cell.run and cell.counts:
            yield _Source(labels_of(cell.episode, cell.run.name), cell.run)


def _fields_of(value: Any) -> dict[str, Any]:
    if hasattr(value, "model_dump"):
        return dict(value.model_dump(by_alias=True))
    # msgspec would leave out the defaults of a dataclass.
    return dict(msgspec.to_builtins(asdict(value) if hasattr(value, "__dataclass_fields__") else value))


def _hash(*parts: object) -> str:
    return sha256(encode(parts)).hexdigest()
