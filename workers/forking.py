"""A fork: a copy of a run's first ticks, with their evidence, that goes on under a spec of its own."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from bus import copying, log
from bus.copying import Contents
from bus.header import Header, limit_fields
from bus.store import Store
from contracts import ids
from contracts.envelopes import Answered, Record
from contracts.log import Page
from contracts.pinned import Era, PinnedSpec
from contracts.spec import Limits


def fork(
    store: Store, parent: Header, name: str, *, at_tick: int, spec: PinnedSpec, limits: Limits
) -> Header:
    """`spec` is the parent's with the changes. The fork has spent nothing, and is ready to be resumed."""
    whole = copying.read(store, parent.uid)
    length = log.length_after(store, whole.header, ticks=at_tick)
    kept = _Kept(parent.uid)
    header = Header(
        schema_version=parent.schema_version,
        uid=parent.uid,
        name=name,
        status="running",
        length=0,
        digest="",
        limits_json=limit_fields(limits)["limits_json"],
        created_at=0,
    )
    beginning = Contents(
        header=header,
        specs=[*whole.specs, replace(spec, past=_past(whole.specs[-1], at_tick))],
        holds=[],
        pages=kept.pages(whole.pages, length),
        inputs=(
            given
            for number, given in enumerate(whole.inputs, 1)
            if kept.has(ids.input_id(parent.uid, number))
        ),
        records=kept.records(whole.records),
        texts=whole.texts,
    )
    return copying.write(store, name, copying.renamed(beginning, ids.new_uid()))


def _past(parent: PinnedSpec, at_tick: int) -> tuple[Era, ...]:
    """The kept ticks must always be folded as they were played, whatever the fork changes."""
    eras = [*parent.past, Era(at_tick, parent.seed, parent.world)]
    last = next(place for place, era in enumerate(eras) if era.until_tick >= at_tick)
    return (*eras[:last], replace(eras[last], until_tick=at_tick)) if at_tick else ()


class _Kept:
    """Which requests are in the kept part of the log. Each series of ids counts up, so its last number says."""

    def __init__(self, uid: str) -> None:
        self._ticks = ids.tick_id(uid, 0).rpartition("-")[0]
        self._last: dict[str, int] = {}

    def pages(self, pages: Iterable[Page], length: int) -> Iterator[Page]:
        for page in pages:
            if page.start.length >= length:
                return
            if page.end.length > length:
                page = replace(page, events=page.events[: length - page.start.length])
                page = replace(page, end=copying.end_of(page))
            for event in page.events:
                series, _, number = event.request_id.rpartition("-")
                self._last[series] = int(number)
            yield page

    def has(self, request_id: str) -> bool:
        series, _, number = request_id.rpartition("-")
        return int(number) <= self._last.get(series, -1)

    def records(self, records: Iterable[Record]) -> Iterator[Record]:
        awaited = {f"{series}-{number}" for series, number in self._last.items() if series != self._ticks}
        for record in records:
            if not awaited:
                return
            if self.has(record.turn.request_id):
                yield record
                if isinstance(record, Answered):
                    awaited.discard(record.turn.request_id)
