"""A whole run as streams of values, out of a store and into one. Forks and archives are both made so.

A copy is written under no name, with keys that expire, and checked as it goes. It gets its name last,
so nobody sees half of one, and one whose writer died removes itself.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain as joined
from itertools import islice
from operator import methodcaller
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace as changed

from bus import evidence, header, inputs, keys, log, runs
from bus.header import Header
from bus.packing import damaged, pack, unpack
from bus.plan import RECORDS_PER_PAGE
from bus.store import Argument, Store
from contracts import ids
from contracts.encoding import encode
from contracts.envelopes import Input, Record
from contracts.errors import InvalidInput
from contracts.holds import Hold
from contracts.log import START, TICK_ENDED, Page, Position, chain
from contracts.pinned import PinnedSpec

T = TypeVar("T")

_ABANDONED_AFTER_S = 600
# The rest of a header is worked out from the log, or belongs to whoever serves the run.
_KEPT = ("status", "pause_reason", "failure", "driver", "cost_usd", "tokens", "started_at", "last_event_at")


@dataclass(frozen=True)
class Contents:
    """Each stream is read once, in the order of the fields."""

    header: Header
    specs: list[PinnedSpec]
    holds: list[Hold]
    pages: Iterable[Page]
    inputs: Iterable[Input]
    records: Iterable[Record]
    texts: Iterable[str]


def read(store: Store, uid: str) -> Contents:
    runs.require(store, uid)
    fields, last_page, holds = store.script("moment", uid)
    run = header.parse(map(bytes.decode, fields)) or runs.require(store, uid)
    return Contents(
        header=run,
        specs=[runs.read_spec(store, uid, generation) for generation in range(run.generation + 1)],
        holds=[msgspec.json.decode(hold, type=Hold) for hold in holds],
        pages=log.pages(store, uid, after=0, until=run.length),
        inputs=inputs.read(store, uid, after=0, until=run.inputs),
        records=evidence.scan(store, uid, until=last_page or b"0-0"),
        texts=_texts(store, uid),
    )


def write(store: Store, name: str, contents: Contents) -> Header:
    """Store the run under `name`. It keeps its uid, and so all its ids, if this store has no use for that."""
    if runs.find(store, name):
        raise runs.name_in_use(name)
    limits, uid = contents.header.limits, contents.header.uid
    while not runs.create_unnamed(store, uid, contents.specs[0], limits, label=name):
        uid = ids.new_uid()
    try:
        _fill(store, renamed(contents, uid) if uid != contents.header.uid else contents)
        return runs.give_name(store, uid, name)
    except BaseException:
        if runs.find(store, name) != uid:
            store.do(methodcaller("unlink", *keys.of(uid)))
        raise


def renamed(contents: Contents, uid: str) -> Contents:
    """The same run with another uid. No payload holds an id of ours, so its digest stays."""
    old = contents.header.uid

    def moved(value: Any, *fields: str) -> Any:
        return changed(value, **{field: uid + getattr(value, field).removeprefix(old) for field in fields})

    def record(each: Any) -> Any:
        names = [name for name in ("turn", "observation", "call", "result") if hasattr(each, name)]
        parts = {name: moved(getattr(each, name), "request_id") for name in names}
        if "observation" in parts and (last := parts["observation"].last_result):
            parts["observation"] = changed(parts["observation"], last_result=moved(last, "request_id"))
        return changed(each, **parts)

    return replace(
        contents,
        header=changed(contents.header, uid=uid),
        holds=[moved(hold, "id", *(["request_id"] if hold.request_id else [])) for hold in contents.holds],
        pages=(
            changed(page, events=[moved(each, "request_id") for each in page.events])
            for page in contents.pages
        ),
        records=map(record, contents.records),
    )


def checked(pages: Iterable[Page]) -> Iterator[Page]:
    """The pages, each found to continue the chain of hashes."""
    position = START
    for page in pages:
        if page.start != position or not page.events or page.end != end_of(page):
            raise InvalidInput(
                "log_altered", f"The log does not match its digest after event {position.length}."
            )
        position = page.end
        yield page


def end_of(page: Page) -> Position:
    digest = chain(bytes.fromhex(page.start.digest), *page.events)
    return Position(page.start.length + len(page.events), digest.hex())


def batches(values: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def _fill(store: Store, contents: Contents) -> None:
    run = contents.header

    def add(kind: str, part_id: Argument, blob: bytes, *rest: Argument, last: bool = False) -> None:
        if not store.script("fill", run.uid, "" if last else _ABANDONED_AFTER_S, kind, part_id, blob, *rest):
            raise damaged("dropped the run while it was being copied in")

    for generation, spec in enumerate(contents.specs):
        add("spec", generation, pack(encode(spec)))
    for hold in contents.holds:
        add("hold", hold.subject, encode(hold))
    fields: dict[str, Any] = {field: getattr(run, field) for field in _KEPT if getattr(run, field)}
    fields |= {"generation": len(contents.specs) - 1, "ticks": 0, "decisions": 0}
    for page in checked(contents.pages):
        add("log", f"{page.end.length}-0", pack(encode(page)), page.end.digest)
        fields |= {"length": page.end.length, "digest": page.end.digest}
        fields["world_revision"] = page.events[-1].world_revision
        fields["ticks"] += sum(event.kind == TICK_ENDED for event in page.events)
        fields["decisions"] += sum(event.observed is not None for event in page.events)
    for number, given in enumerate(contents.inputs, 1):
        add("input", number, encode(given), inputs.record_key(given.key))
        fields["inputs"] = number
    for number, page_of in enumerate(batches(contents.records, RECORDS_PER_PAGE), 1):
        add(
            "evidence", f"{number}-0", pack(b"\n".join(map(encode, page_of))), *(each.key for each in page_of)
        )
    for text in contents.texts:
        add("text", evidence.text_key(text), pack(text.encode()))
    add("header", "", b"", *joined.from_iterable(fields.items()), last=True)


def _texts(store: Store, uid: str) -> Iterator[str]:
    cursor = None
    while cursor != 0:
        cursor, found = store.do(methodcaller("hscan", keys.of(uid).records, cursor or 0, "text:*", 10_000))
        yield from (unpack(blob).decode() for blob in found.values())
