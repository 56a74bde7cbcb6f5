"""The Foundry: the log of registered evaluators, with their sources beside it. Only the registrar appends."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from bus import runs
from bus.commit import commit
from bus.commit_plan import Append, Commit
from bus.connection.store import Store
from bus.storage import evidence, headers, log
from contracts.encoding import decode, encode, storable
from contracts.evaluators import Evaluator, StoredSource
from contracts.log import START, LoggedEvent, Page, Position, chain
from contracts.spec import Limits

UID = "foundry"

_REGISTERED = "EVALUATOR_REGISTERED"
_EVALUATORS = msgspec.json.Decoder(Evaluator)
_SOURCES = msgspec.json.Decoder(StoredSource)


class Foundry(NamedTuple):
    """`history` has every version, oldest first, with the id of the request that registered it."""

    position: Position
    history: list[tuple[str, Evaluator]]

    def current(self) -> list[Evaluator]:
        """A later version replaces whatever had its id or its origin."""
        by_id = {evaluator.evaluator_id: evaluator for _, evaluator in self.history}
        by_origin = {evaluator.origin: evaluator for _, evaluator in self.history}
        return [evaluator for evaluator in by_id.values() if by_origin[evaluator.origin] is evaluator]


def read(store: Store) -> Foundry:
    header = headers.read(store, UID)
    position = header.position if header else START
    events = log.events(store, UID, after=0, until=position.length)
    return Foundry(
        position, [(each.request_id, decode(bytes(each.payload), _EVALUATORS)) for _, each in events]
    )


def source_hash(source: StoredSource) -> str:
    return evidence.text_key(_text(source)).removeprefix("text:")


def source(store: Store, source_hash: str) -> StoredSource:
    return decode(evidence.text(store, UID, f"text:{source_hash}").encode(), _SOURCES)


def append(
    store: Store, seen: Position, request_id: str, source: StoredSource, evaluators: Sequence[Evaluator]
) -> bool:
    """Returns False, and does nothing, if the log has grown since it was `seen`."""
    runs.create_unnamed(store, UID, None, Limits(), label="Foundry")
    page = _page(seen, request_id, evaluators)
    work = Commit(
        append=Append(seen, [page]),
        fields={"length": page.end.length, "digest": page.end.digest},
        texts=[_text(source)],
    )
    return commit(store, UID, work).outcome == "ok"


def _page(start: Position, request_id: str, evaluators: Iterable[Evaluator]) -> Page:
    events, digest = [], bytes.fromhex(start.digest)
    for length, evaluator in enumerate(evaluators, start.length + 1):
        payload = msgspec.Raw(storable(evaluator, evaluator.evaluator_id, canonical=True))
        events.append(LoggedEvent(request_id, "registrar", 0, _REGISTERED, payload, length, version=1))
        digest = chain(digest, events[-1])
    return Page(start=start, end=Position(start.length + len(events), digest.hex()), events=events)


def _text(source: StoredSource) -> str:
    return encode(msgspec.to_builtins(source, order="deterministic")).decode()
