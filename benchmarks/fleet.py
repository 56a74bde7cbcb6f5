"""Standing workers with many runs: `python -m benchmarks.fleet [SCENARIO ...]`. Use an idle Linux machine.

sleep, many and scale take about three minutes together, and are the default. soak takes ten minutes.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import hortus
from benchmarks import servers
from benchmarks.errors import BenchmarkError
from benchmarks.sandbox import Sandbox, add_cache_option, open_sandbox
from bus import runs
from bus.connection.location import Location
from bus.queue import members
from bus.storage import headers
from bus.storage.headers import Header
from contracts.routes import WORLD_ROLES
from hortus.worlds.garden import Garden

Process = subprocess.Popen[bytes]


class Figure(NamedTuple):
    text: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def is_met(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )

    def __str__(self) -> str:
        line = f"{self.text}: {round(self.value, 2):,g}"
        if self.at_least is None and self.at_most is None:
            return line
        bound = f"at most {self.at_most}" if self.at_least is None else f"at least {self.at_least}"
        return f"{line}, {bound}: {'met' if self.is_met else 'MISSED'}"


class Fleet:
    """A server, and standing workers of the pool `default`."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._url = sandbox.environment["HORTUS_REDIS_URL"] = servers.redis(sandbox)
        (self.server,) = sandbox.processes
        self.store = sandbox.cleanup.enter_context(closing(Location(redis_url=self._url).open()))
        self._names = map(str, count())

    def hire(self, *roles: str, options: Sequence[str] = ()) -> list[Process]:
        workers = [
            self._sandbox.start(sys.executable, "-m", "hortus", "worker", role, *options) for role in roles
        ]
        self._wait_for_members(workers)
        return workers

    def kill_and_restart(self, process: Process) -> Process:
        process.kill()
        process.wait()
        self._sandbox.processes.remove(process)
        assert isinstance(process.args, tuple)
        successor = self._sandbox.start(*process.args)
        if process is self.server:
            self.server = successor
            self.store.do(lambda client: client.ping())
        else:
            self._wait_for_members([successor])
        return successor

    def submit(self, spec: hortus.RunSpec) -> hortus.Run:
        folder, name = self._sandbox.folder, next(self._names)
        return hortus.run(
            spec, name=name, pool="default", detach=True, progress=False, data_dir=folder, redis_url=self._url
        )

    def header(self, uid: str) -> Header:
        return headers.require(self.store, uid)

    def wait_for(self, condition: Callable[[], object]) -> None:
        self._sandbox.wait_for(condition)

    def finish(self, uid: str) -> Header:
        self.wait_for(lambda: self.header(uid).status != "running")
        if (run := self.header(uid)).status != "finished":
            raise self._sandbox.failure(f"A run is {run.status}: {run.pause_reason}{run.failure}")
        return run

    def rate(self, spec: hortus.RunSpec) -> float:
        """Decisions a second."""
        run = self.finish(self.submit(spec).uid)
        return run.decisions / (run.last_event_at - run.started_at)

    def _wait_for_members(self, workers: Sequence[Process]) -> None:
        pids = {worker.pid for worker in workers}
        self.wait_for(lambda: pids <= {member.pid for member in members.alive(self.store)})


@contextmanager
def open_fleet(options: argparse.Namespace) -> Iterator[Fleet]:
    with open_sandbox(options.cache) as sandbox:
        yield Fleet(sandbox)


def garden(*, agents: int, ticks: int, seed: int = 0, policy: str = "fake://") -> hortus.RunSpec:
    cast = [hortus.Agent(f"a{seat}", policy=policy, history=3) for seat in range(agents)]
    return hortus.RunSpec(world=Garden(), agents=cast, seed=seed, max_ticks=ticks)


def sleep(options: argparse.Namespace) -> Iterator[Figure]:
    """Two fleets take turns at the same run, so that a drift in the machine's speed meets both."""
    sleepers, trials, idle_s = (50, 1, 1) if options.short else (1000, 7, 4)
    sleeper, active = (
        hortus.RunSpec(agents=[hortus.Agent("ann", wake="message")]),
        garden(agents=100, ticks=20),
    )
    with ExitStack() as stack:
        empty, crowded = fleets = [stack.enter_context(open_fleet(options)) for _ in range(2)]
        empty.hire(*WORLD_ROLES)
        workers = crowded.hire(*WORLD_ROLES)
        uids = [crowded.submit(sleeper).uid for _ in range(sleepers)]
        crowded.wait_for(lambda: all(crowded.header(uid).is_asleep for uid in uids))
        _warm_up, *rates = ([fleet.rate(active) for fleet in fleets] for _ in range(1 + trials))
        before = list(map(cpu_s, workers))
        time.sleep(idle_s)
        busiest_s = max(cpu_s(worker) - spent for worker, spent in zip(workers, before, strict=True))
    alone, beside = map(median, zip(*rates, strict=True))
    yield Figure("one run alone, decisions a second", round(alone))
    yield Figure(f"beside {sleepers:,} sleeping runs, decisions a second", round(beside))
    yield Figure("slowed by, %", 100 * (alone / beside - 1), at_most=10)
    yield Figure("the busiest worker while all sleep, % of a core", 100 * busiest_s / idle_s, at_most=2)


def many(options: argparse.Namespace) -> Iterator[Figure]:
    small_runs, agents, ticks, trials = (10, 10, 10, 1) if options.short else (100, 10, 20, 3)
    one, together, laggard = map(
        median, zip(*(many_once(options, small_runs, agents, ticks) for _ in range(trials)), strict=True)
    )
    yield Figure(f"one run of {small_runs * agents:,} agents, decisions a second", round(one))
    yield Figure(f"{small_runs} runs of {agents} agents, decisions a second", round(together))
    yield Figure("ratio", together / one, at_least=0.5)
    yield Figure("midway, the last run's ticks over the mean", laggard, at_least=0.5)


def many_once(options: argparse.Namespace, small_runs: int, agents: int, ticks: int) -> tuple[float, ...]:
    with open_fleet(options) as fleet:
        (agent_worker,), _ = fleet.hire("agent"), fleet.hire("model", "executor")
        fleet.rate(garden(agents=agents, ticks=1))  # Workers load the world's code on first use.
        one = fleet.rate(garden(agents=small_runs * agents, ticks=ticks))

        agent_worker.send_signal(signal.SIGSTOP)  # So that all start at once.
        uids = [fleet.submit(garden(agents=agents, ticks=ticks, seed=seed)).uid for seed in range(small_runs)]
        began = time.time()
        agent_worker.send_signal(signal.SIGCONT)
        # Polling them all would be a load of its own.
        fleet.wait_for(lambda: any(2 * fleet.header(uid).ticks >= ticks for uid in uids[:: small_runs // 5]))
        midway = [fleet.header(uid).ticks for uid in uids]
        ended = [fleet.finish(uid) for uid in uids]
    together = sum(run.decisions for run in ended) / (max(run.last_event_at for run in ended) - began)
    return one, together, min(midway) / mean(midway)


def scale(options: argparse.Namespace) -> Iterator[Figure]:
    capped, slow = ("--concurrency", "8"), "fake://?latency_ms=250"
    spec = garden(agents=128, ticks=1 if options.short else 2, policy=slow)
    rates = []
    with open_fleet(options) as fleet:
        fleet.hire("agent", "executor")
        for more in (1, 3):
            fleet.hire(*["model"] * more, options=capped)
            fleet.rate(garden(agents=8 * (1 + more), ticks=1, policy=slow))  # Each loads the policy's code.
            rates.append(fleet.rate(spec))
    yield Figure("one model worker, 8 calls of 250 ms at once, decisions a second", rates[0])
    yield Figure("four, decisions a second", rates[1])
    yield Figure("ratio", rates[1] / rates[0], at_least=3.5)


def soak(options: argparse.Namespace) -> Iterator[Figure]:
    """One worker of each role is spared, since only a process that lives throughout can show a leak."""
    seconds, chance = options.seconds or (20 if options.short else 600), random.Random(0)
    specs = [garden(agents=20, ticks=10 if options.short else 25, seed=seed) for seed in range(8)]
    with open_fleet(options) as fleet:
        spared = fleet.hire(*WORLD_ROLES)
        calm = [fleet.finish(fleet.submit(spec).uid).digest for spec in specs]
        victims = [*fleet.hire(*WORLD_ROLES), fleet.server]
        playing = {seed: fleet.submit(spec) for seed, spec in enumerate(specs)}
        began, kills = time.monotonic(), 0
        verdicts: list[bool] = []
        memory: list[list[int]] = []
        while playing:
            elapsed_s = time.monotonic() - began
            if elapsed_s > seconds + 120:
                raise BenchmarkError(f"These runs hang: {list(playing.values())}")
            if (kills + 1) * options.kill_every <= elapsed_s < seconds:
                victim, kills = chance.randrange(len(victims)), kills + 1
                victims[victim] = fleet.kill_and_restart(victims[victim])
                memory.append(list(map(resident_pages, spared)))
            # One at a time, so that checking them does not put off the next kill.
            seed = next(
                (seed for seed, run in playing.items() if fleet.header(run.uid).status != "running"), None
            )
            if seed is None:
                time.sleep(0.1)
                continue
            verdicts.append(is_intact(run := playing.pop(seed), calm[seed]))
            runs.remove(fleet.store, run.name, run.uid)
            if elapsed_s < seconds:
                playing[seed] = fleet.submit(specs[seed])
    yield Figure(f"kills in {seconds} s, of workers and the server", kills)
    yield Figure("runs", len(verdicts))
    yield Figure("runs that did not finish with the calm digest", verdicts.count(False), at_most=0)
    quarter = max(1, len(memory) // 4)  # In the first, caches are still filling.
    for role, pages in zip(WORLD_ROLES, zip(*memory, strict=True), strict=False):
        growth = median(pages[-quarter:]) / median(pages[quarter : 2 * quarter] or pages)
        yield Figure(f"{role} worker's memory, last quarter over second", growth, at_most=1.1)


def is_intact(run: hortus.Run, calm_digest: str) -> bool:
    if run.status == "finished" and run.replay().digest == calm_digest:
        return True
    print(f"Not as the calm run: {run!r}", file=sys.stderr)
    return False


def cpu_s(process: Process) -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_pages(process: Process) -> int:
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])


SCENARIOS = {scenario.__name__: scenario for scenario in (sleep, many, scale, soak)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument(
        "--short", action="store_true", help="only show that it works: the figures mean little"
    )
    parser.add_argument("--seconds", type=int, help="of the soak (600)")
    parser.add_argument("--kill-every", type=float, default=3, metavar="S", help="in the soak (%(default)s)")
    add_cache_option(parser)
    options = parser.parse_args()
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"There is no scenario {min(unknown)}. Choose from {', '.join(SCENARIOS)}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the sandbox stops its processes.
    all_met = True
    for name in options.scenarios or ("sleep", "many", "scale"):
        for figure in SCENARIOS[name](options):
            print(f"{name}: {figure}", flush=True)
            all_met &= figure.is_met
    return 0 if all_met else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(str(error))
