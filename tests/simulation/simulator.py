"""The scheduler: real workers and the real Lua, in one thread, with every choice drawn from a seed.

Time is simulated too, the server's included. It moves by a millisecond for each operation, and jumps when
nobody has anything to do. Faults strike until the weather has spent them, and then the run must settle.
"""

import asyncio
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from random import Random
from typing import get_args
from unittest.mock import patch

from msgspec.structs import replace

from bus import keys, runs
from bus.queue.notifications import Notification
from bus.storage import headers
from contracts.records import Queue
from contracts.routes import WORLD_ROLES
from contracts.status import ENDED
from hortus.testing.backend import fake_store
from tests.simulation.event_loop import SimulatedLoop
from tests.simulation.faults import FAULTS, repeat, rollback
from tests.simulation.history import History
from tests.simulation.person import Person
from tests.simulation.post import Post
from tests.simulation.process import LEASE_MS, Crash, Process
from tests.simulation.sealer import Sealer
from tests.simulation.weather import Weather
from tests.support.segments import FilesInMemory
from workers.loop.reader import SWEEP_S

MOST_TURNS = 3_000

_LEASE_S = LEASE_MS / 1000


@contextmanager
def simulated(scenario, seed, *, faults=FAULTS, workers=2, sealing=False):
    """A run that has been started, and whose workers have not yet taken a step."""
    with ExitStack() as stack:
        simulation = Simulation(
            scenario, seed, faults, stack.enter_context(asyncio.Runner(loop_factory=SimulatedLoop))
        )
        stack.callback(simulation.store.close)
        tokens = count()
        fixed = {
            "time.time": simulation.clock,
            "contracts.ids.new_uid": lambda: simulation.uid,
            "secrets.token_hex": lambda size: f"{next(tokens):0{2 * size}x}",
        }
        for name, value in (fixed | dict(scenario.patches)).items():
            stack.enter_context(patch(name, value))
        if sealing:
            simulation.sealer = Sealer(simulation)
        simulation.start(workers)
        yield simulation


class Simulation:
    uid = "5eed00000000"
    queues = get_args(Queue)

    def __init__(self, scenario, seed, faults, runner):
        self.scenario, self.rng, self._runner = scenario, Random(f"{scenario.name} {seed}"), runner
        self.spec = replace(scenario.pinned.spec, seed=seed)
        self.now = self._renewed_at = 1_000_000.0
        self.store, self.sealer = fake_store(), None
        self.store.files = FilesInMemory()
        self.history = History(self.store, self.uid)
        self.weather = Weather(self, [*faults, *scenario.faults] if faults else [])
        self.person, self.post = Person(self), Post(self)
        self.processes, self.entries_seen, self.replica = [], [], None
        self.has_settled = False
        self._numbers, self._entry_ids = count(1), set()

    def start(self, workers):
        for role in WORLD_ROLES * workers:
            self.spawn(role)
        self.now += 2 * _LEASE_S  # A worker that has only just come trusts every lease.
        runs.create(self.store, "simulated", self.spec, self.scenario.limits)
        self.person.resume()

    def play(self, until=lambda: False, turns=MOST_TURNS):
        """Go on until the run has ended, or sleeps with nothing left to send it."""
        for _ in range(turns):
            if until():
                return
            self.person.maybe_send()
            self.weather.maybe_strike(self.rng.choice(self.processes), "between steps")
            self._maybe_seal()
            self._renew_for(0)
            if self._let_one_run() or self.person.attend(run := self.header()):
                continue
            if run.status in ENDED or run.is_asleep:
                self.has_settled = True
                return
            self._pass_time()

    def clock(self):
        return self.now

    def header(self):
        return headers.require(self.store, self.uid)

    def stream(self, queue):
        return getattr(keys.of(self.uid), queue)

    def note(self, text):
        self.history.diary.append(f"{self.now % 1_000_000:8.3f} {text}")

    def spawn(self, role):
        self.processes.append(Process(self, role, f"{role}-{next(self._numbers)}"))
        self.post.connect(self.processes[-1])

    def moment(self, process, moment):
        """A process is about to send an operation, or to read its reply."""
        self.now += 0.0005
        self.weather.maybe_strike(process, f"{moment} an operation")
        self._maybe_seal()

    def let_others_run(self):
        return sum(self._let_one_run() for _ in range(self.rng.choice([3, 10, 30]))) > 0

    def copy_to_replica(self):
        self.note("the replica catches up")
        copy = {key: self.store.client.dump(key) for key in sorted(self.store.client.keys())}
        self.replica = copy, self.history.mark(), len(self.entries_seen)

    def hint(self, queue):
        for process in self.processes:
            if queue in process.queues:
                process.notify(Notification(self.uid, queue))

    def _maybe_seal(self):
        if self.sealer:
            self.sealer.maybe_seal()

    def _let_one_run(self):
        self.post.deliver()
        steps = [(process, None) for process in self.processes if process.is_ready and not process.is_busy]
        calls = [(process, job) for process in self.processes for job in process.runner.jobs]
        if not steps and not calls:
            return False
        process, job = self.rng.choice([*steps, *steps, *calls])
        self.note(f"{process.name} {'calls' if job else 'steps'}")
        if job:
            process.runner.run(job, self._runner.get_loop())
            process.is_ready = True
        else:
            with suppress(Crash):
                process.step()
            self._look_on(process)
        return True

    def _look_on(self, process):
        """Note what faults and checkers will want to know of the store as it is now."""
        client, weather = self.store.client, self.weather
        if process.role == "executor":
            self.history.positions.append(self.header().position)
        if weather.is_stormy and repeat in weather.faults:
            for queue in self.queues:
                for entry_id, fields in client.xrange(self.stream(queue)):
                    if (queue, entry_id) not in self._entry_ids:
                        self._entry_ids.add((queue, entry_id))
                        self.entries_seen.append((queue, fields))
        if weather.is_stormy and rollback in weather.faults and self.rng.random() < 0.08:
            self.copy_to_replica()

    def _pass_time(self):
        next_retry = min(process.worker.tasks.next_retry() for process in self.processes)
        seconds = max(0, min(SWEEP_S, next_retry - self.now))
        self._renew_for(seconds)
        self.post.release_late()
        self.now += seconds
        for process in self.processes:
            process.is_ready = True

    def _renew_for(self, seconds):
        """Keep the living alive for that much longer, as a thread of each does."""
        if self.now + seconds - self._renewed_at > _LEASE_S - 0.5:
            self._renewed_at = self.now
            for process in self.processes:
                process.side_line.renew(process.worker.reader.served)
