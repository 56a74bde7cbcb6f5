"""Whether an attempt may start now: its run wants it, its limits allow it, and it is still this worker's."""

from collections import defaultdict
from collections.abc import Callable
from math import inf
from typing import Literal

from bus import evidence, runs
from bus.queues import Consumer
from contracts.envelopes import Attempted
from workers.loop.attempting import Call, Place
from workers.loop.pacing import Throttle

_REPLICA_RETRY_S = 0.5


class Gate:
    def __init__(self, consumer: Consumer, clock: Callable[[], float]) -> None:
        self.is_draining = False
        self.throttles = defaultdict[Place, Throttle](Throttle)
        self._consumer, self._clock = consumer, clock
        self._lagging_until: dict[str, float] = {}

    def verdict(self, call: Call, *, just_taken: bool) -> Literal["start", "wait", "drop"]:
        if not self.is_wanted(call):
            return "drop"
        if self.start_time(call) > self._clock() or not self._has_slot(call):
            return "wait"
        # A failover that forgot the intent would let the tool run twice.
        if call.has_promised and not self._is_replicated(call):
            return "drop" if self.is_draining else "wait"
        return "start" if just_taken or self._is_still_ours(call) else "drop"

    def is_wanted(self, call: Call) -> bool:
        run = call.errand.run.header
        is_served = run.status == "running" and run.pool == self._consumer.pool
        return (is_served and not self.is_draining) or call.has_promised

    def start_time(self, call: Call) -> float:
        throttle = self.throttles[call.place]
        return max(call.start_at, throttle.not_before) if throttle.has_room else inf

    def _has_slot(self, call: Call) -> bool:
        """Under a limit on the rate, book the next free moment. False if that is still to come."""
        rate = call.errand.run.header.limits.rate_per_minute
        if call.has_slot or rate is None or call.errand.queue != "model":
            return True
        wait_s = self._consumer.book_slot(call.errand.run.uid, interval_s=60 / rate)
        call.has_slot, call.start_at = True, self._clock() + wait_s
        return wait_s == 0

    def _is_replicated(self, call: Call) -> bool:
        """Asking blocks the loop, so replicas that lag are left alone for a while."""
        uid = call.errand.run.uid
        until = self._lagging_until.pop(uid, -inf)
        if until <= self._clock():
            if self._consumer.store.replicate(uid):
                return True
            until = self._clock() + _REPLICA_RETRY_S
        call.start_at = self._lagging_until[uid] = until
        return False

    def _is_still_ours(self, call: Call) -> bool:
        run = call.errand.run
        header = runs.read(self._consumer.store, run.uid)
        if header is None or header.generation != run.header.generation:
            return False
        run.header = header
        is_ours = self.is_wanted(call) and self._consumer.has_claim(run.uid, call.entry)
        return is_ours and (not call.has_promised or self._intent_is_safe(call))

    def _intent_is_safe(self, call: Call) -> bool:
        """Whether it is still on record, now that the replicas have all that the primary has."""
        store, uid, intent = self._consumer.store, call.errand.run.uid, call.errand.attempts[-1]
        if not store.may_have_replicas:
            return True
        found = evidence.find(store, uid, [intent.key]).get(intent.key)
        return isinstance(found, Attempted) and found.token == intent.token
