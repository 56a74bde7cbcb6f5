"""The test kit's backend, which runs all the worker roles in turn in one process, on fakeredis."""

from functools import partial

from bus import keys
from bus.connection.in_memory import fake_store
from bus.connection.store import Store
from bus.queue import pools
from bus.queue.consumer import Consumer, queue_lengths
from bus.queue.notifications import STEPS, Notification
from bus.resume import resume_in_pool
from bus.storage import headers
from contracts.routes import TASK_RESULTS, WORLD_ROLES
from hortus.runs.options import ResumeOptions
from hortus.testing.answers import Unscripted
from workers.loop.threads import RunThreads
from workers.loop.worker import Worker
from workers.model.handler import decide
from workers.model.outside import Outside
from workers.roles import handlers
from workers.usercode import serial
from workers.usercode.loader import Loader

POOL = "test"

_FOR_EVER_MS = 10**9  # No worker here can die, and a debugger may stop one for as long as it likes.


class InProcess:
    def __init__(
        self, load: Loader, *, deliveries: int = 1, store: Store | None = None, outside: Outside | None = None
    ) -> None:
        self.store = store or fake_store()
        self._load, self._deliveries, self._outside = load, deliveries, outside or Unscripted()

    def resume(self, uid: str, options: ResumeOptions) -> None:
        stored = headers.require(self.store, uid)
        if not resume_in_pool(self.store, stored, POOL, spec=options.spec, limits=options.limits):
            return
        threads, copied = RunThreads(), set[bytes]()
        all_handlers = {queue: handler for role in WORLD_ROLES for queue, handler in handlers(role).items()}
        all_handlers["model"] = all_handlers["model"]._replace(handle=partial(decide, outside=self._outside))
        consumer = Consumer(self.store, "kit", POOL, _FOR_EVER_MS)
        worker = Worker(consumer, all_handlers, load=self._load, runner=threads)
        # The caller has loaded the tools, so those with parallel=False are called on its thread.
        own_thread = serial.THREADS[uid] = serial.SerialThread()
        try:
            while pools.is_needed(run := headers.read(self.store, uid), POOL) or (run and worker.tasks):
                worker.notify(Notification(uid, STEPS))
                for queue in all_handlers:
                    copies = self._copies(getattr(keys.of(uid), queue), copied)
                    worker.notify(Notification(uid, queue))
                    while worker.step():
                        threads.let_jobs_begin(timeout_s=1)  # This makes instant policies repeatable.
                    for stream, fields in copies:
                        self.store.client.xadd(stream, fields)
                own_thread.work(forever=False)
                if worker.tasks and not self._has_work(uid):
                    worker.wait(0.1)
        finally:
            del serial.THREADS[uid]
            worker.leave()

    def _has_work(self, uid: str) -> bool:
        lengths = queue_lengths(self.store, uid)
        return any(count for queue, count in lengths.items() if queue not in TASK_RESULTS)

    def _copies(self, stream: str, copied: set[bytes]) -> list[tuple[str, dict[bytes, bytes]]]:
        """Returns duplicates of a queue's new messages, to be delivered after the originals are handled."""
        if self._deliveries == 1:
            return []
        new = [fields for _, fields in self.store.client.xrange(stream) if fields[b"body"] not in copied]
        bodies = (fields[b"body"] for fields in new)
        copied.update(body for body in bodies if b'"turn"' in body or b"position" in body)
        return [(stream, fields) for fields in new if fields[b"body"] in copied] * (self._deliveries - 1)
