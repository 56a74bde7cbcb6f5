"""Folding a stored log into a projection. Every reader of a run's state comes through `fold`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import inf

from bus.connection.store import Store
from bus.storage import headers, log
from contracts.log import TICK_ENDED, LoggedEvent, Page, Position
from contracts.stored_spec import StoredSpec
from workers.engine import snapshots
from workers.engine.projection import Diverged, Projection
from workers.engine.rules import Rules
from workers.usercode.loader import Loader, code_hash, world_of
from workers.usercode.stored_code import imports_of


def rules_of(spec: StoredSpec, load: Loader) -> Rules:
    past = [(era.until_tick, load(spec, era.world)) for era in spec.past if era.world]
    with imports_of(world := world_of(spec, load)):
        return Rules(world, past)


def fold(
    projection: Projection, pages: Iterable[Page], *, until: float = inf, world_revision: float = inf
) -> Projection:
    """Move the projection on through the pages, but not past the length `until`, nor past `world_revision`.

    Raises `Diverged` if the pages do not continue the log that the projection has seen.
    """
    for page in pages:
        if page.events[-1].world_revision > world_revision:
            wanted = sum(event.world_revision <= world_revision for event in page.events)
            until = min(until, page.start.length + wanted)
        projection.fold_page(page, until=until)
        if page.end.length >= until:
            break
    return projection


def catch_up(store: Store, projection: Projection, length: int, world_revision: float = inf) -> Projection:
    """Fold the stored log from where the projection is, up to `length`."""
    pages = log.pages(store, projection.uid, after=projection.runtime.length, until=length)
    return fold(projection, pages, until=length, world_revision=world_revision)


def reach(store: Store, projection: Projection, head: Position) -> Projection:
    """Catch up with the head of the log. Raises `Diverged` if the log has been rolled back since."""
    if catch_up(store, projection, head.length).position != head:
        raise Diverged
    return projection


def project(store: Store, uid: str, spec: StoredSpec, rules: Rules) -> Projection:
    """A new projection of the whole log. It starts from the latest snapshot, if that can be used."""
    saved = log.snapshot(store, uid)
    head = headers.require(store, uid).position  # It is read second, so the snapshot cannot be ahead of it.
    log.require_whole(store, uid, head)
    if saved and (projection := snapshots.restore(saved, uid, spec, rules, code_hash(spec))):
        with suppress(Diverged):
            return reach(store, projection, head)
    return reach(store, Projection(uid, spec, rules), head)


def ticks(store: Store, projection: Projection, length: int) -> Iterator[list[LoggedEvent]]:
    """Fold one whole tick at a time, up to `length`. Each time, yield the tick's events but for its end."""
    events: list[LoggedEvent] = []
    for page in log.pages(store, projection.uid, after=projection.runtime.length, until=length):
        for at, event in enumerate(page.events, page.start.length + 1):
            if not projection.runtime.length < at <= length:
                continue
            if event.kind == TICK_ENDED:
                fold(projection, [page], until=at)
                yield events
                events = []
            else:
                events.append(event)
        fold(projection, [page], until=length)
