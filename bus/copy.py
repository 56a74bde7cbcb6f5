"""Copying a whole run out of a store or into one, as streams of values. Forks and archives both use this.

A copy is written with no name and with keys that expire, and is checked as it goes. It gets its name last.
So nobody sees half of a copy, and a copy whose writer died expires.
"""

import itertools
import secrets
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace as changed

from bus import inputs, keys, runs, sealing
from bus.commit_plan import RECORDS_PER_PAGE
from bus.connection.segment_files import unless_away
from bus.connection.store import Store
from bus.connection.store_url import files_of
from bus.storage import catalogue, evidence, headers, log
from bus.storage.compression import pack
from bus.storage.headers import Header
from bus.storage.specs import bundles_of, packed_spec, read_bundle, read_spec
from contracts import ids
from contracts.bundle import Bundle
from contracts.encoding import encode
from contracts.errors import DatabaseError, InvalidInput
from contracts.holds import Hold
from contracts.log import PASSED, START, TICK_ENDED, Page, Position, chain
from contracts.records import Input, Record
from contracts.status import ENDED
from contracts.stored_spec import StoredSpec

T = TypeVar("T")

ABANDONED_AFTER_S = 600
_PARTS_PER_SCRIPT = 100  # Each script costs an fsync, and holds up the other runs while it lasts.
_BYTES_PER_BATCH = 1 << 18
# The rest of a header is worked out from the log, or belongs to whoever serves the run.
_KEPT = (
    *("status", "pause_reason", "failure", "asleep_at", "cost_usd", "tokens", "started_at", "last_event_at"),
    *("state_length", "state_fingerprint"),
)


class Snapshot(msgspec.Struct, frozen=True):
    length: int
    content: bytes


@dataclass(frozen=True)
class Contents:
    """Each stream is read once, in the order of the fields. The specs come with their bundles.

    `read` leaves out the snapshots, since only the engine can tell which of them are of use.
    """

    header: Header
    specs: list[StoredSpec]
    holds: list[Hold]
    pages: Iterable[Page]
    inputs: Iterable[Input]
    records: Iterable[Record]
    texts: Iterable[str]
    snapshots: Iterable[Snapshot] = ()


class _Part(NamedTuple):
    """`words` are a log page's digest, the header's fields and values, or the record keys that lead to the part."""

    kind: Literal["spec", "hold", "log", "input", "evidence", "text", "snapshot", "header"]
    id: str
    words: Sequence[str]
    blob: bytes


def read(store: Store, uid: str) -> Contents:
    headers.require(store, uid)
    fields, last_page, holds = store.script("moment", uid)
    run = headers.parse(map(bytes.decode, fields)) or headers.require(store, uid)
    find = partial(read_bundle, store, uid, run.parent)
    specs = [read_spec(store, uid, generation).with_bundles(find) for generation in range(run.generation + 1)]
    return Contents(
        header=run,
        specs=specs,
        holds=[msgspec.json.decode(hold, type=Hold) for hold in holds],
        pages=log.pages(store, uid, after=0, until=run.length),
        inputs=inputs.read(store, uid, after=0, until=run.inputs),
        records=evidence.scan(store, uid, until=last_page or b"0-0"),
        texts=_texts(
            store, uid, but={f"text:{key}".encode() for spec in specs for key in spec.bundles or ()}
        ),
    )


def write(
    store: Store, name: str, contents: Contents, *, before_naming: Callable[[], None] = lambda: None
) -> Header:
    """Store the run under `name`. It keeps its uid, and so all its ids, unless this store already uses that uid."""
    if catalogue.find(store, name):
        raise catalogue.name_in_use(name)
    uid, token = contents.header.uid, secrets.token_hex(8)
    # An earlier copy's segments may be about to be removed, with all others of that uid.
    while store.do(methodcaller("sismember", keys.COPIES, uid)) or not _fill(store, uid, token, []):
        uid = ids.new_uid()
    if uid != contents.header.uid:
        contents = renamed(contents, uid)
    fields = _first_fields(contents, name)
    files, unsealed = files_of(store), 0
    may_seal = contents.header.status in ENDED or sealing.may_seal_live(store, contents.header)
    try:
        for batch in _batches(_parts(contents, fields), _PARTS_PER_SCRIPT, lambda part: len(part.blob)):
            _fill(store, uid, token, batch)
            unsealed += sum(len(part.blob) for part in batch if part.kind in ("evidence", "text"))
            if files and may_seal and unsealed >= sealing.DUE_BYTES:
                unsealed = 0
                with unless_away(), suppress(sealing.Overtaken):
                    sealing.seal_copy(store, files, fields)
        before_naming()
        _fill(store, uid, token, [_Part("header", "", headers.flatten(fields), b"")])
        named = runs.give_name(store, uid, name)
        store.do(methodcaller("srem", keys.COPIES, uid))
        return named
    except BaseException:
        if catalogue.find(store, name) != uid:
            has_segments = store.do(methodcaller("exists", keys.of(uid).segments))
            store.do(methodcaller("unlink", *keys.of(uid)))
            if files and has_segments:
                with unless_away():
                    files.delete_run(uid)
        raise


def renamed(contents: Contents, uid: str) -> Contents:
    """The same run under another uid. No payload holds one of our ids, so the digest does not change."""
    old = contents.header.uid

    def moved(value: Any, *fields: str) -> Any:
        return changed(value, **{field: uid + getattr(value, field).removeprefix(old) for field in fields})

    def record(each: Any) -> Any:
        names = [name for name in ("turn", "observation", "call", "result") if getattr(each, name, None)]
        parts = {name: moved(getattr(each, name), "request_id") for name in names}
        if "observation" in parts and (last := parts["observation"].last_result):
            parts["observation"] = changed(parts["observation"], last_result=moved(last, "request_id"))
        return changed(each, **parts)

    return replace(
        contents,
        header=changed(contents.header, uid=uid),
        holds=[
            record(moved(hold, "id", *(["request_id"] if hold.request_id else []))) for hold in contents.holds
        ],
        pages=(
            changed(page, events=[moved(each, "request_id") for each in page.events])
            for page in contents.pages
        ),
        records=map(record, contents.records),
    )


def checked(pages: Iterable[Page]) -> Iterator[Page]:
    """Yield the pages, checking that each continues the chain of hashes."""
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


def _fill(store: Store, uid: str, token: str, parts: Sequence[_Part]) -> bool:
    """Add parts to the copy. With no parts this claims the uid, and returns False if it is taken."""
    listed, blobs = encode([part[:3] for part in parts]), [part.blob for part in parts]
    reply: bytes = store.script("fill", uid, token, ABANDONED_AFTER_S, listed, *blobs)
    if reply == b"lost":
        raise DatabaseError(
            "store_damaged",
            "The store dropped part of the copy while it was being made, so none of it is kept. "
            "Check that the server has room and `maxmemory-policy noeviction`, and try again.",
        )
    return reply == b"ok"


def _first_fields(contents: Contents, name: str) -> dict[str, Any]:
    run = contents.header
    # Their topics are not known here, so a run that goes on would come to have each warning twice.
    warnings = enumerate(run.warnings if run.status in ENDED else ())
    return {
        **dict(pair for at, text in warnings for pair in headers.warning_fields(f"{at:04}", text).items()),
        **headers.first_fields(
            run.uid, name, run.limits, parent=run.parent, schema_version=run.schema_version
        ),
        # A commit sets `started_at` only if the field is absent.
        **{field: value for field in _KEPT if (value := getattr(run, field)) or field != "started_at"},
        **({"driver": run.driver} if run.driver else {}),  # Scripts ask whether this field exists.
        **dict.fromkeys(("ticks", "decisions", "judged_passes"), 0),
        "generation": len(contents.specs) - 1,
    }


def _parts(contents: Contents, fields: dict[str, Any]) -> Iterator[_Part]:
    """Yield all parts but the header, and keep the header's `fields` up to date with them."""
    for generation, spec in enumerate(contents.specs):
        yield _Part("spec", str(generation), (), packed_spec(spec))
    for hold in contents.holds:
        yield _Part("hold", hold.subject, (), encode(hold))
    for page in checked(contents.pages):
        _count(page, fields)
        yield _Part("log", f"{page.end.length}-0", [page.end.digest], pack(encode(page)))
    for number, given in enumerate(contents.inputs, 1):
        fields["inputs"] = number
        yield _Part("input", str(number), [inputs.record_key(given.key)], encode(given))
    lines = ((record.key, encode(record)) for record in contents.records)
    for number, batch in enumerate(_batches(lines, RECORDS_PER_PAGE, lambda pair: len(pair[1])), 1):
        record_keys, page_lines = zip(*batch, strict=True)
        yield _Part("evidence", f"{number}-0", record_keys, pack(b"\n".join(page_lines)))
    bundles = {key: bundle for spec in contents.specs for key, bundle in bundles_of(spec).items()}
    for text in itertools.chain(map(Bundle.text, bundles.values()), contents.texts):
        yield _Part("text", evidence.text_key(text), (), pack(text.encode()))
    for snapshot in contents.snapshots:
        yield _Part("snapshot", f"{snapshot.length}-0", (), pack(snapshot.content))


def _count(page: Page, fields: dict[str, Any]) -> None:
    kinds = [event.kind for event in page.events]
    fields |= {"length": page.end.length, "digest": page.end.digest}
    fields["world_revision"] = page.events[-1].world_revision
    fields["ticks"] += kinds.count(TICK_ENDED)
    fields["decisions"] += sum(event.observed is not None for event in page.events)
    # A fork with a better model must not be held for the passes of the one before.
    fields["judged_decisions"] = fields["decisions"]
    fields["judged_passes"] += kinds.count(PASSED)


def _batches(values: Iterable[T], most: int, size_of: Callable[[T], int]) -> Iterator[list[T]]:
    batch, size = [], 0
    for value in values:
        batch.append(value)
        size += size_of(value)
        if len(batch) == most or size >= _BYTES_PER_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _texts(store: Store, uid: str, *, but: Container[bytes]) -> Iterator[str]:
    yield from (text.decode() for key, text in evidence.texts(store, uid) if key.encode() not in but)
    headers.require(store, uid)  # The evidence of a run that was removed meanwhile just seems to end.
