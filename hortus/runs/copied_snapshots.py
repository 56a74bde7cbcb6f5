"""The snapshots that go with a copy of a run, so that nobody need fold the copy's whole log."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from bus.connection.store import Store
from bus.copy import Snapshot
from bus.storage import log
from contracts.errors import DatabaseError
from contracts.stored_spec import StoredSpec
from workers.engine.snapshots import length_of, relabelled
from workers.usercode.loader import code_hash


def stored(store: Store, uid: str, *, until: int) -> Iterator[Snapshot]:
    """The run's snapshots up to the length `until`, oldest first. They can be found only from the newest back."""
    lengths = []
    with suppress(DatabaseError):  # A damaged cache must not keep a run from being copied.
        while (data := log.snapshot(store, uid, until=until)) and 0 < (length := length_of(data)) <= until:
            lengths.append(length)
            until = length - 1
    for length in reversed(lengths):
        if data := log.snapshot(store, uid, until=length):
            yield Snapshot(length, data)


def handed_on(
    snapshots: Iterable[Snapshot], *, old: StoredSpec, new: StoredSpec, until: int
) -> Iterator[Snapshot]:
    """Those that the code of `old` made. `new` has the same rules, but its files or policies may change the hash."""
    old_hash, new_hash = code_hash(old), code_hash(new)
    for each in snapshots:
        fits = 0 < each.length == length_of(each.content) <= until
        if fits and (content := relabelled(each.content, old_hash=old_hash, new_hash=new_hash)):
            yield Snapshot(each.length, content)
