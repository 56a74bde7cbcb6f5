"""A `Commit` is what a handler wants done. A `CommitPlan` is the same thing in the terms of `commit.lua`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from types import MappingProxyType
from typing import Literal, NamedTuple, Self

import msgspec

from bus.queue.consumer import Entry
from bus.storage import evidence, headers
from bus.storage.compression import pack
from contracts import ids
from contracts.encoding import encode
from contracts.holds import Hold, call_of
from contracts.log import Page, Position
from contracts.records import Decided, Envelope, Observed, Queue, Record, Returned, attempt_key, record_key
from contracts.routes import TASK_RESULTS, destination

# Reading one record costs the unpacking of its page.
RECORDS_PER_PAGE = 128
_BYTES_PER_PAGE = 1 << 20


@dataclass
class Append:
    """Pages to append if the log still ends at `start`, and if the run still has just `inputs` inputs."""

    start: Position
    pages: Sequence[Page]
    inputs: int | None = None
    snapshot: bytes | None = None


class Parked(NamedTuple):
    """A turn that leaves its worker. It goes on after `seconds`, or when one of the `awaited` calls has a result."""

    request_id: str
    awaited: Sequence[str]
    seconds: float | None = None


@dataclass
class Commit:
    """What a handler wants done.

    messages: each Record among them is recorded, and each message that has a destination is sent there.
    repeats: records that are stored already, and are only sent again.
    derived: by the key of one of the `messages`, records that follow from it. Only if that message is new are they
        recorded with it, and sent in its place.
    intents: by the key of an intent among the `messages`, the hold to make if the run ends before its result.
    fields: new values for the run's header.
    stands_on: a position that must still be on the log. With one, the commit is never retried in part.
    released: the subjects of holds to remove.
    texts: long texts that many records share, which are stored once under `evidence.text_key`.
    queue, entries: the entries that this commit answers and deletes. The worker fills these in.
    kept: the entries of tasks that only record an attempt here, and stay with their worker.
    steps_only: the kept tasks are turns in progress. The receipt then says how they stand.
    """

    messages: list[Envelope] = field(default_factory=list)
    repeats: list[Record] = field(default_factory=list)
    append: Append | None = None
    derived: dict[str, list[Record]] = field(default_factory=dict)
    holds: list[Hold] = field(default_factory=list)
    fields: dict[str, object] = field(default_factory=dict)
    ends_as: Literal["finished", "failed"] | None = None
    stands_on: Position | None = None
    released: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    queue: Queue = "executor"
    entries: Sequence[Entry] = ()
    kept: list[Entry] = field(default_factory=list)
    parked: list[Parked] = field(default_factory=list)
    steps_only: bool = False
    intents: dict[str, Hold] = field(default_factory=dict)

    def add(self, other: "Commit") -> None:
        """Take on all that `other` wants, but for its messages and its entries."""
        self.repeats += other.repeats
        self.holds += other.holds
        self.texts += other.texts
        self.fields |= other.fields
        self.released += other.released
        self.parked += other.parked
        self.intents |= other.intents

    def answering(self, queue: Queue, entries: Sequence[Entry]) -> Self:
        self.queue, self.entries = queue, entries
        return self


class InSegments(NamedTuple):
    """Those of a commit's records, positions and bases that are sealed, as far as the segment named `latest`."""

    latest: str = ""
    records: Mapping[str, Record] = MappingProxyType({})
    positions: frozenset[Position] = frozenset()
    bases: frozenset[str] = frozenset()


def positions_of(work: Commit, messages: Iterable[Envelope]) -> set[Position]:
    positions = {message.turn.position for message in messages if isinstance(message, Record)}
    return positions | {work.stands_on} if work.stands_on else positions


_Place = tuple[str, str]


def _place(position: Position) -> _Place:
    return str(position.length), position.digest  # As text: Lua rounds large numbers.


def made_moot_by(hold: Hold) -> list[str]:
    """The keys of the records that would make this hold needless: its call's result, or a person's answer."""
    request_id, answer = call_of(hold.id)
    if hold.tool is None:
        return [record_key(Decided, request_id)] if hold.kind == "input" else []
    is_for_a_step = hold.kind == "approval" and ids.is_step(request_id)  # Nobody wants it after its turn.
    turn_is_over = [record_key(Decided, ids.turn_of(request_id))] if is_for_a_step else []
    return [record_key(Returned, request_id), attempt_key("tools", answer, request_id), *turn_is_over]


class _Gather(msgspec.Struct):
    position: _Place
    roster: int
    requests: list[str]


class _Append(msgspec.Struct, omit_defaults=True):
    start: _Place
    ends: list[_Place]
    inputs: str | None = None
    snapshot: bool = False


class CommitPlan(msgspec.Struct, kw_only=True):
    """All that `commit.lua` needs to understand. `fill` gives the blobs in the order that it asks for them."""

    queue: Queue
    overflow: bool
    has_repeats: bool
    entries: list[str] = msgspec.field(default_factory=list)
    claims: list[str] = msgspec.field(default_factory=list)
    bases: list[str] = msgspec.field(default_factory=list)
    positions: list[_Place] = msgspec.field(default_factory=list)
    fields: list[str] = msgspec.field(default_factory=list)
    pages: list[list[str]] = msgspec.field(default_factory=list)
    append: _Append | msgspec.UnsetType = msgspec.UNSET
    texts: list[str] = msgspec.field(default_factory=list)
    spent: tuple[str, str] | msgspec.UnsetType = msgspec.UNSET
    released: list[str] = msgspec.field(default_factory=list)
    holds: list[tuple[str, list[str]]] = msgspec.field(default_factory=list)
    batches: list[Queue] = msgspec.field(default_factory=list)
    tasks: list[tuple[Queue, list[str]]] = msgspec.field(default_factory=list)
    gathers: list[_Gather] = msgspec.field(default_factory=list)
    turns: list[tuple[str, bool]] = msgspec.field(default_factory=list)
    awaits: list[tuple[str, list[str]]] = msgspec.field(default_factory=list)
    timers: list[tuple[str, int]] = msgspec.field(default_factory=list)
    intents: list[tuple[str, str]] = msgspec.field(default_factory=list)
    has_step_news: bool = False
    sealed: str | msgspec.UnsetType = msgspec.UNSET
    written: str | msgspec.UnsetType = msgspec.UNSET
    started_at: str | msgspec.UnsetType = msgspec.UNSET
    pause_reason: str | msgspec.UnsetType = msgspec.UNSET
    ends_as: str | msgspec.UnsetType = msgspec.UNSET

    def fill(
        self, work: Commit, by_key: Mapping[str, Record], others: Sequence[Envelope], sealed: InSegments
    ) -> list[bytes]:
        """The records in `by_key` are stored and sent. The `others` are only sent."""
        fresh = list(by_key.values())
        messages = [*fresh, *others]
        lines = list(map(encode, messages))
        self.sealed = sealed.latest or msgspec.UNSET
        self.positions = [_place(position) for position in positions_of(work, messages) - sealed.positions]
        self.entries = [entry.id.decode() for entry in work.entries]
        self.bases = list(
            {entry.basis.decode() for entry in (*work.entries, *work.kept) if entry.basis} - sealed.bases
        )
        self.claims = [entry.request.decode(errors="replace") for entry in work.entries if entry.request]
        self.fields = headers.flatten(work.fields)
        self.ends_as = work.ends_as or msgspec.UNSET
        self.holds = [(hold.subject, made_moot_by(hold)) for hold in work.holds]
        self.released = [
            *work.released,
            *(record.turn.request_id for record in fresh if type(record) is Returned),
        ]
        self.intents = [
            (it.subject, encode(it).decode()) for key, it in work.intents.items() if key in by_key
        ]
        self._fill_turns(work)
        texts = {evidence.text_key(text): text for text in set(work.texts)}
        self.texts = list(texts)
        if paid := [exchange for record in fresh if (exchange := getattr(record, "exchange", None))]:
            tokens = sum(exchange.tokens_in + exchange.tokens_out for exchange in paid)
            self.spent = str(tokens), f"{sum(exchange.cost_usd for exchange in paid):.15f}"
        stops = (hold.kind for hold in work.holds if hold.stops_run)
        self.pause_reason = "store_full" if self.overflow else next(stops, msgspec.UNSET)
        # A run starts with its first observation, or with its driver's first call.
        if fresh and (isinstance(fresh[0], Observed) or not fresh[0].turn.position.length):
            self.started_at = str(fresh[0].at - len(fresh) * fresh[0].duration_ms / 1000)
        is_sent = [key not in work.derived for key in by_key] + [True] * len(others)
        stored = [
            *self._record(list(by_key), lines),
            *self._append(work.append),
            *(pack(text.encode()) for text in texts.values()),
        ]
        self.written = str(sum(map(len, stored))) if stored else msgspec.UNSET
        return [
            *stored,
            *map(encode, work.holds),
            *self._send(compress(zip(messages, lines, strict=True), is_sent)),
        ]

    def _fill_turns(self, work: Commit) -> None:
        if work.steps_only:
            self.turns = [(entry.request.decode(), entry.deaths > 0) for entry in work.kept]
        for request_id, awaited, seconds in work.parked:
            self.awaits.append((request_id, [record_key(Returned, each) for each in awaited]))
            self.timers += [] if seconds is None else [(request_id, int(1000 * seconds))]
        self.has_step_news = any(hold.tool and ids.is_step(hold.subject) for hold in work.holds)

    def _record(self, record_keys: list[str], lines: Sequence[bytes]) -> Iterator[bytes]:
        first, size = 0, 0
        for end in range(1, len(record_keys) + 1):
            size += len(lines[end - 1])
            if end == len(record_keys) or end - first == RECORDS_PER_PAGE or size >= _BYTES_PER_PAGE:
                self.pages.append(record_keys[first:end])
                yield pack(b"\n".join(lines[first:end]))
                first, size = end, 0

    def _append(self, append: Append | None) -> Iterator[bytes]:
        if append:
            inputs = None if append.inputs is None else str(append.inputs)
            ends = [_place(page.end) for page in append.pages]
            self.append = _Append(_place(append.start), ends, inputs, append.snapshot is not None)
            yield from (pack(encode(page)) for page in append.pages)
            if append.snapshot is not None:
                yield pack(append.snapshot)

    def _send(self, messages: Iterable[tuple[Envelope, bytes]]) -> Iterator[bytes]:
        batches: defaultdict[Queue, list[bytes]] = defaultdict(list)
        tasks: defaultdict[Queue, dict[str, bytes]] = defaultdict(dict)
        gathers: defaultdict[tuple[Position, int], dict[str, bytes]] = defaultdict(dict)
        for message, line in messages:
            to = destination(message)
            if to is None:
                continue
            if isinstance(message, Record) and to == "gather":
                gathers[message.turn.position, message.turn.roster][message.turn.request_id] = line
            elif isinstance(message, Record) and to == "turn":
                self.awaits.append((ids.turn_of(message.turn.request_id), [message.key]))
                self.has_step_news = True
            elif isinstance(message, Record) and to in TASK_RESULTS:
                tasks[to][message.turn.request_id] = line
            elif to not in ("gather", "turn"):
                batches[to].append(line)
        self.batches = list(batches)
        self.tasks = [(queue, list(requests)) for queue, requests in tasks.items()]
        self.gathers = [
            _Gather(_place(at), roster, list(requests)) for (at, roster), requests in gathers.items()
        ]
        yield from (b"\n".join(batch) for batch in batches.values())
        for requests in (*tasks.values(), *gathers.values()):
            yield from requests.values()
