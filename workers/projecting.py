"""Bringing a projection to the head of a stored log."""

from contextlib import suppress

from bus import log, runs
from bus.header import Header
from bus.packing import damaged
from bus.store import Store
from contracts.log import Position
from contracts.pinned import PinnedSpec
from workers.code import Loader, code_hash, world_of
from workers.engine import snapshots
from workers.engine.projection import Diverged, Projection
from workers.engine.rules import Rules


def rules_of(spec: PinnedSpec, load: Loader) -> Rules:
    past = [(era.until_tick, load(spec, era.world)) for era in spec.past if era.world]
    return Rules(world_of(spec, load), past)


def catch_up(store: Store, projection: Projection, head: Position) -> None:
    """Raises `Diverged` if the projection is of a log that has since been rolled back."""
    for page in log.pages(store, projection.uid, after=projection.ledger.length, until=head.length):
        projection.fold_page(page)
    if projection.position != head:
        raise Diverged


def project(store: Store, uid: str, spec: PinnedSpec, rules: Rules) -> Projection:
    """A new projection of the whole log, from the latest snapshot that is of use."""
    saved = log.snapshot(store, uid)
    head = runs.require(store, uid).position  # Read second, so that the snapshot is not ahead of it.
    log.require_whole(store, uid, head)
    if saved and (projection := snapshots.restore(saved, uid, spec, rules, code_hash(spec))):
        with suppress(Diverged):
            catch_up(store, projection, head)
            return projection
    return _from_the_start(store, Projection(uid, spec, rules), head)


def replay(store: Store, run: Header, spec: PinnedSpec, rules: Rules) -> Projection:
    """The world's state from the log alone, with every event checked against the digest."""
    return _from_the_start(store, Projection(run.uid, spec, rules).forget_agents(), run.position)


def project_until(
    store: Store, run: Header, spec: PinnedSpec, rules: Rules, *, world_revision: int
) -> Projection:
    """The longest prefix of the log in which the world is at `world_revision`."""
    projection = Projection(run.uid, spec, rules)
    for _, event in log.events(store, run.uid, after=0, until=run.length):
        if event.world_revision > world_revision:
            break
        projection.fold(event)
    return projection


def project_at(
    store: Store, uid: str, spec: PinnedSpec, rules: Rules, *, length: int, from_snapshot: bool = True
) -> Projection:
    """The projection of the log's first `length` events, from the nearest snapshot before them."""
    saved = log.snapshot(store, uid, until=length) if from_snapshot else None
    projection = (saved and snapshots.restore(saved, uid, spec, rules, code_hash(spec))) or Projection(
        uid, spec, rules
    )
    for _, event in log.events(store, uid, after=projection.ledger.length, until=length):
        projection.fold(event)
    return projection


def _from_the_start(store: Store, projection: Projection, head: Position) -> Projection:
    try:
        catch_up(store, projection, head)
    except Diverged:
        raise damaged("has a log that does not match its digest") from None
    return projection
