"""Taking work from a run's queues, and the leases under which it is held."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from bus import header, keys
from bus.header import Header
from bus.scripts import run_script
from bus.store import Store
from contracts.encoding import SCHEMA_VERSION, encode
from contracts.envelopes import Decided, Queue, Record, Returned, Wake

LEASE_MS = 5_000
MOST_CALLS = 16_384

# A slow call has an entry to itself, since an entry is acknowledged and reclaimed whole.
SETTLED_BY: dict[Queue, type[Record]] = {"model": Decided, "tools": Returned, "registrar": Returned}

_SETTLING = {queue: stage.operation for queue, stage in SETTLED_BY.items()}
_WAKE = encode(Wake())


class Entry(NamedTuple):
    """One entry of a queue: a batch of messages, a line each, or one slow call.

    deaths: how many workers have lost it.
    result_page: for a slow call that is already settled, the evidence page that says how.
    basis: the latest evidence page when it was taken. A store that lacks it has been rolled back since.
    """

    id: bytes
    deaths: int
    body: bytes
    request: bytes
    result_page: bytes
    has_attempts: bytes
    basis: bytes = b""


class Wanted(NamedTuple):
    uid: str
    queue: Queue
    most: int
    in_hand: int = 0


class Taken(NamedTuple):
    header: Header | None
    more: bool
    entries: list[Entry]


@dataclass(frozen=True)
class Consumer:
    """One worker's hold on the queues. Its name has no spaces, and is never used again.

    most_calls: the most slow calls that it holds at once, of all runs.
    """

    store: Store
    name: str
    pool: str
    lease_ms: int = LEASE_MS
    most_calls: int = MOST_CALLS

    @property
    def takes_parcels(self) -> bool:
        """In a cluster a script cannot tell if a parcel arrived, and a parcel takes no heed of a small capacity."""
        return not self.store.is_cluster and self.most_calls >= MOST_CALLS

    def take(self, wanted: Sequence[Wanted], *, expiry_counts: bool = True) -> list[Taken]:
        """Of each queue: new entries, those of dead workers, and all of this one's if it has fewer in hand."""
        outages = self.store.outages

        def send(client: Any) -> list[Any]:
            # After an outage nobody has renewed yet, and a lost reply may have had all that there is room for.
            is_first = self.store.outages == outages
            leases = self.lease_ms, int(expiry_counts and is_first)
            terms = self.name, self.pool, *leases, int(self.takes_parcels), _WAKE, SCHEMA_VERSION
            invocations = [
                (uid, (*terms, queue, _SETTLING.get(queue, ""), most if is_first else 0, in_hand))
                for uid, queue, most, in_hand in wanted
            ]
            return run_script("take", invocations, client)

        return [_taken(*reply) for reply in self.store.do(send)]

    def renew(self, uids: Iterable[str]) -> None:
        self.store.scripts("renew", [(uid, (self.name, self.lease_ms)) for uid in uids])

    def release(self, uid: str) -> None:
        self.store.script("release", uid, self.name)

    def has_claim(self, uid: str, entry: Entry) -> bool:
        claim: bytes | None = self.store.do(lambda client: client.hget(keys.of(uid).claims, entry.request))
        return claim == b"%s %s" % (self.name.encode(), entry.id)

    def book_slot(self, uid: str, *, interval_s: float) -> float:
        """The seconds to wait for a turn under the run's limit on the rate of calls."""
        return int(self.store.script("slot", uid, 1000 * interval_s)) / 1000

    def strike(self, uid: str, queue: Queue, entry: Entry) -> int:
        """Note that the entry is about to be tried alone, and count the workers that have done so."""
        strikes, prefix = keys.of(uid).strikes, b"%s %s " % (queue.encode(), entry.id)
        self.store.do(lambda client: client.sadd(strikes, prefix + self.name.encode()))
        return sum(
            strike.startswith(prefix) for strike in self.store.do(lambda client: client.smembers(strikes))
        )


def _taken(fields: list[bytes], more: bytes, flat: list[Any]) -> Taken:
    width = len(Entry._fields)
    entries = [Entry._make(flat[first : first + width]) for first in range(0, len(flat), width)]
    return Taken(header.parse(map(bytes.decode, fields)), bool(more), entries)


def leaseholders(store: Store, uid: str) -> set[str]:
    return {name.decode() for name in store.do(lambda client: client.hkeys(keys.of(uid).leases))}


def lag(store: Store, uid: str) -> dict[str, int]:
    """How many entries each queue has, waiting or in hand."""
    streams = {queue: getattr(keys.of(uid), queue) for queue in get_args(Queue)}
    return store.do(lambda client: {queue: client.xlen(stream) for queue, stream in streams.items()})
