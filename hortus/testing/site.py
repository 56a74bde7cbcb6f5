"""All the roles in one process, taking turns."""

import fakeredis

from bus import keys, queues, runs
from bus.queues import Consumer
from bus.store import Store
from hortus.watching import Serving
from workers import resuming
from workers.code import Loader
from workers.loop.lanes import ThreadLanes
from workers.loop.worker import Worker
from workers.resuming import Changes
from workers.roles import duties
from workers.supervisor import ROLES

POOL = "test"

_FOR_EVER_MS = 10**9  # No worker here can die, and a debugger may stop one for as long as it likes.


def fake_store() -> Store:
    return Store(fakeredis.FakeRedis(server=fakeredis.FakeServer(), protocol=2))


class InProcess:
    def __init__(self, load: Loader, *, deliveries: int = 1, store: Store | None = None) -> None:
        self.store = store or fake_store()
        self._load, self._deliveries = load, deliveries

    def resume(self, uid: str, changes: Changes, serving: Serving) -> None:
        if not resuming.resume(self.store, runs.require(self.store, uid), POOL, changes):
            return
        lanes, copied = ThreadLanes(), set[bytes]()
        all_duties = {queue: duty for role in ROLES for queue, duty in duties(role).items()}
        worker = Worker(
            Consumer(self.store, "kit", POOL, _FOR_EVER_MS), all_duties, load=self._load, lanes=lanes
        )
        try:
            while runs.needs(run := runs.read(self.store, uid), POOL) or (run and worker.calls):
                for queue in all_duties:
                    copies = self._copies(getattr(keys.of(uid), queue), copied)
                    worker.notice((uid, queue))
                    while worker.step():
                        lanes.let_jobs_begin(
                            timeout_s=1
                        )  # So that a run with instant policies is repeatable.
                    for stream, fields in copies:
                        self.store.client.xadd(stream, fields)
                if worker.calls and not self._has_work(uid):
                    worker.wait(0.1)
        finally:
            worker.leave()

    def _has_work(self, uid: str) -> bool:
        return any(
            count for queue, count in queues.lag(self.store, uid).items() if queue not in queues.SETTLED_BY
        )

    def _copies(self, stream: str, copied: set[bytes]) -> list[tuple[str, dict[bytes, bytes]]]:
        """The further deliveries of what is new on a queue. They come once the first has been handled."""
        if self._deliveries == 1:
            return []
        new = [fields for _, fields in self.store.client.xrange(stream) if fields[b"body"] not in copied]
        copied.update(
            fields[b"body"]
            for fields in new
            if b'"turn"' in fields[b"body"] or b"position" in fields[b"body"]
        )
        return [(stream, fields) for fields in new if fields[b"body"] in copied] * (self._deliveries - 1)
