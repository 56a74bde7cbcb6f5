"""Taking work from a run's queues, and the leases under which it is held."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bus import keys
from bus.connection.scripts import Invocation, run_script
from bus.connection.store import Store
from bus.storage import headers
from bus.storage.headers import Header
from contracts.encoding import SCHEMA_VERSION, encode
from contracts.records import Queue, Wake
from contracts.routes import QUEUE_OF, ROUTES, TASK_RESULTS

LEASE_MS = 5_000
MAX_TASKS = 16_384
# A take, or a commit that can be divided, stops growing at this size.
PART_BYTES = 2 << 20
# A worker takes no more from a queue while its tasks from there have this size: that of 10,000 views of 6 kB.
MAX_TASK_BYTES = 64 << 20


_RESULT_STAGES = {queue: stage.operation for queue, stage in TASK_RESULTS.items()}
_WAKE = encode(Wake())


class Entry(NamedTuple):
    """One entry of a queue: a batch of messages, a line each, or one task.

    A task has an entry to itself, because an entry is acknowledged and reclaimed whole.

    deaths: how many workers died while they had it.
    result_page: for a task that already has a result, the page of evidence that holds it.
    basis: the latest evidence page when it was taken. A store that lacks it has been rolled back since.
    """

    id: bytes
    deaths: int
    body: bytes
    request: bytes
    result_page: bytes
    has_attempts: bytes
    basis: bytes = b""


class TakeRequest(NamedTuple):
    uid: str
    queue: Queue
    most: int
    in_hand: Collection[bytes] = ()


class Delivery(NamedTuple):
    header: Header | None
    more: bool
    entries: list[Entry]


@dataclass(frozen=True)
class Consumer:
    """One worker, as the queues know it. Its name has no spaces, and is never used again.

    max_tasks: the most tasks that it takes at once, from all runs together.
    """

    store: Store
    name: str
    pool: str
    lease_ms: int = LEASE_MS
    max_tasks: int = MAX_TASKS

    @property
    def takes_deliveries(self) -> bool:
        """Whether entries may come inside notifications, which ignore `max_tasks` and get lost in a cluster."""
        return not self.store.is_cluster and self.max_tasks >= MAX_TASKS

    def take(self, wanted: Sequence[TakeRequest], *, expiry_counts: bool = True) -> list[Delivery]:
        """Take new entries and those of dead workers, and this worker's own again if it has lost track of any.

        Each queue gives about one part.
        """
        outages = self.store.outages

        def send(client: Any) -> list[Any]:
            # On a retry no worker has renewed its lease yet, and the lost reply may have filled this one.
            is_first = self.store.outages == outages
            leases = self.lease_ms, int(expiry_counts and is_first)
            common = self.name, self.pool, *leases, int(self.takes_deliveries), _WAKE, SCHEMA_VERSION

            def invocation(request: TakeRequest, ids: bytes = b"") -> Invocation:
                uid, queue, most, in_hand = request
                asked = queue, _RESULT_STAGES.get(queue, ""), most if is_first else 0, len(in_hand), ids
                return uid, (*common, PART_BYTES, *asked)

            # The ids in hand may be many, so they are sent only when the script asks for them.
            replies = run_script("take", list(map(invocation, wanted)), client)
            return [
                reply or run_script("take", [invocation(request, b" ".join(request.in_hand))], client)[0]
                for request, reply in zip(wanted, replies, strict=True)
            ]

        return [_delivery(*reply) for reply in self.store.do(send)]

    def renew(self, uids: Iterable[str]) -> None:
        self.store.scripts("renew", [(uid, (self.name, self.lease_ms)) for uid in uids])

    def release(self, uid: str) -> None:
        self.store.script("release", uid, self.name)

    def has_claim(self, uid: str, entry: Entry) -> bool:
        claim: bytes | None = self.store.do(lambda client: client.hget(keys.of(uid).claims, entry.request))
        return claim == self.claim_on(entry)

    def claim_on(self, entry: Entry) -> bytes:
        return b"%s %s" % (self.name.encode(), entry.id)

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


def _delivery(fields: list[bytes], more: bytes, flat: list[Any]) -> Delivery:
    width = len(Entry._fields)
    entries = [Entry._make(flat[first : first + width]) for first in range(0, len(flat), width)]
    return Delivery(headers.parse(map(bytes.decode, fields)), bool(more), entries)


def backlog_fields(most_unread: int) -> dict[str, object]:
    """The header's fields that make the agent role wait while this many entries of the model queue are unread.

    Only a take looks at that, so the next Wake must not be handed over inside a notification.
    """
    return {"most_unread": most_unread, f"taker:{QUEUE_OF[Wake]}": ""}


def leaseholders(store: Store, uid: str) -> set[str]:
    return {name.decode() for name in store.do(lambda client: client.hkeys(keys.of(uid).leases))}


def queue_lengths(store: Store, uid: str) -> dict[str, int]:
    """How many entries each queue has, waiting or in hand."""
    return queue_lengths_of_each(store, [uid])[0]


def queue_lengths_of_each(store: Store, uids: Sequence[str]) -> list[dict[str, int]]:
    lengths = iter(store.each([("XLEN", getattr(keys.of(uid), queue)) for uid in uids for queue in ROUTES]))
    return [{queue: next(lengths) for queue in ROUTES} for _ in uids]
