"""The caller's part of the reply cache: a run's setting, and bringing the index up to date before it is served."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec import UNSET
from msgspec.structs import replace

from bus.connection.store import Store
from bus.queue import members
from bus.storage import replies
from bus.storage.specs import read_spec
from contracts.aliases import HARMLESS
from contracts.errors import DatabaseError, InvalidInput
from contracts.spec import CacheMode
from contracts.stored_spec import Cache, StoredSpec
from workers.supervisor import is_served


def require_mode(mode: object) -> None:
    if not (isinstance(mode, bool) or (isinstance(mode, str) and mode == "only")):
        raise InvalidInput("invalid_option", f'cache must be True, False or "only", not {mode!r:.60}.')


def mode_of(spec: StoredSpec) -> CacheMode:
    return "only" if spec.cache and spec.cache.only else bool(spec.cache)


def with_cache(spec: StoredSpec, mode: CacheMode, earlier: Iterable[str] = ()) -> StoredSpec:
    if mode and spec.schema_version == 1:
        raise InvalidInput(
            "invalid_option", "This run was made by Hortus 0.1.0, and cannot use the cache. Start a new run."
        )
    earlier = tuple(earlier) or (spec.cache.earlier if spec.cache else ())
    return replace(spec, cache=Cache(only=mode == "only", earlier=earlier) if mode else UNSET)


def catch_up(store: Store) -> None:
    """Adds the replies of all runs that have grown. One that is being served would soon have to be read again."""
    alive = members.alive(store)
    for run in replies.unread(store):
        if run.status == "running" and is_served(run, alive):
            continue
        with suppress(DatabaseError):  # A damaged run must not keep the others from being served.
            specs = (read_spec(store, run.uid, generation) for generation in range(run.generation + 1))
            if all(policy.path in HARMLESS for spec in specs for policy in spec.policies):
                replies.skip(store, run)
                continue
        replies.add(store, run)
