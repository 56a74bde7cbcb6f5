"""Does reading and moving a run scale? One run of many events, against one of a hundredth of them.

`table`, `export` and `import` should take time in proportion to the run and flat memory. `trace` and a jump
to a tick should cost at most twice as much in the large run. The exit code is 1 if a target is missed.

Snapshots are 2,000 events apart. Below about 400,000 events the small run is shorter than two such stretches,
which makes its jumps cheaper than those of any long run, so that ratio then says little.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import NamedTuple

from msgspec import Struct

import hortus

AGENTS = 20
EVENTS_PER_TURN = 10
EVENTS_PER_TICK = AGENTS * EVENTS_PER_TURN + 1
SCALE = 100
PROBES = 100
COMMANDS = {
    "table events": ("table", "{name}", "events"),
    "table decisions": ("table", "{name}", "decisions"),
    "table metrics": ("table", "{name}", "metrics"),
    "export": ("export", "{name}", "{name}.hortus"),
    "import": ("import", "{name}.hortus", "--run", "copy of {name}"),
}


class State(Struct):
    bricks: dict[str, int]


class Build(hortus.Action):
    """Lay a row of bricks."""


class Laid(hortus.Event):
    brick: int


class Wall(hortus.World[State]):
    """Each turn gives several events, so that a long log is soon made."""

    actions = (Build,)
    events = (Laid,)

    def initial(self, context):
        return State(dict.fromkeys(context.agents, 0))

    def observe(self, state, actor_id):
        return state.bricks[actor_id]

    def act(self, state, action, context):
        return [Laid(state.bricks[context.actor_id] + step) for step in range(1, EVENTS_PER_TURN + 1)]

    def evolve(self, state, event, actor_id):
        state.bricks[actor_id] = event.brick
        return state

    def metrics(self, state):
        return {"bricks": sum(state.bricks.values())}


class Row(NamedTuple):
    what: str
    small: float
    large: float
    at_most: float

    @property
    def is_met(self) -> bool:
        return self.large <= self.at_most * self.small

    def __str__(self) -> str:
        figures = f"{self.small:,.2f} | {self.large:,.2f} | {self.large / self.small:.2f}"
        return f"| {self.what} | {figures} | {self.at_most:g} | {'met' if self.is_met else 'MISSED'} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--events", type=int, default=1_000_000, help="of the large run (default: %(default)s)"
    )
    parser.add_argument(
        "--folder", default=".", help="where its store is made, on a real disk (default: here)"
    )
    options = parser.parse_args()
    for name in ("HORTUS_DATA_DIR", "HORTUS_REDIS_URL"):  # They could lead to a store that matters.
        os.environ.pop(name, None)
    ticks = max(1, round(options.events / SCALE / EVENTS_PER_TICK))
    with TemporaryDirectory(prefix="large-runs-", dir=options.folder, ignore_cleanup_errors=True) as made:
        folder = Path(made).resolve()
        runs = [play(name, length, folder) for name, length in (("small", ticks), ("large", SCALE * ticks))]
        rows = [*command_rows(runs, folder), *lookup_rows(runs)]
    small, large = (f"{count * EVENTS_PER_TICK:,} events" for count in (ticks, SCALE * ticks))
    print(f"| | {small} | {large} | ratio | at most | |\n|---|---:|---:|---:|---:|---|", *rows, sep="\n")
    return int(not all(row.is_met for row in rows))


def play(name: str, ticks: int, folder: Path) -> "hortus.Run":
    mason = hortus.FakeModel(script=[hortus.Decision(action="build")])
    agents = [hortus.Agent(f"a{seat}", policy=mason, history=3) for seat in range(AGENTS)]
    spec = hortus.RunSpec(world=Wall(), agents=agents, max_ticks=ticks)
    run = hortus.run(spec, name=name, data_dir=folder / ".hortus")
    assert run.status == "finished", run
    return run


def command_rows(runs: Sequence["hortus.Run"], folder: Path) -> list[Row]:
    rows = []
    for what, words in COMMANDS.items():
        costs = [cost_of([word.format(name=run.name) for word in words], folder) for run in runs]
        seconds, megabytes = zip(*costs, strict=True)
        rows += [Row(f"{what}, s", *seconds, at_most=1.3 * SCALE), Row(f"{what}, peak MB", *megabytes, 1.3)]
    return rows


def cost_of(words: Sequence[str], folder: Path) -> tuple[float, float]:
    """Seconds and peak megabytes. The clock starts after the imports, which would hide a small run's cost."""
    command = [sys.executable, __file__, "--measure", *words]
    ended = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if ended.returncode:
        sys.exit(f"hortus {' '.join(words)} failed:\n{ended.stderr}")
    seconds, megabytes = map(float, ended.stderr.split()[-2:])
    return seconds, megabytes


def measure(words: Sequence[str]) -> int:
    from hortus import cli
    from hortus.api import start  # noqa: F401
    from hortus.runs import archive  # noqa: F401

    began = time.perf_counter()
    try:
        cli.main(words)
    except SystemExit as ended:
        print(time.perf_counter() - began, peak_megabytes(), file=sys.stderr)
        return int(ended.code or 0)
    return 1


def peak_megabytes() -> float:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # There, getrusage counts the parent's memory at the fork too.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def lookup_rows(runs: Sequence["hortus.Run"]) -> list[Row]:
    return [
        Row(f"{what}, ms", *(mean_ms(lookup(run), run.ticks) for run in runs), at_most=2)
        for what, lookup in (("trace", tracer), ("jump to a tick", jumper))
    ]


def mean_ms(look_up: Callable[[int], object], ticks: int) -> float:
    """Over ticks from all of the run. Each counts with its best of three, which leaves out the machine's noise."""
    chosen = Random(0).choices(range(ticks), k=PROBES)
    return 1000 * mean(min(repeat(lambda tick=tick: look_up(tick), number=1, repeat=3)) for tick in chosen)


def tracer(run: "hortus.Run") -> Callable[[int], object]:
    from contracts.ids import turn_id

    return lambda tick: run.trace(turn_id(run.uid, seat=tick % AGENTS, turn=tick))


def jumper(run: "hortus.Run") -> Callable[[int], object]:
    from hortus.inspector.timeline import Timeline

    store, header, spec = run._handle.store, run._handle.header(), run._handle.spec()
    rules, timeline = run._handle.reader().rules, Timeline(store, run.uid, spec, run._handle.load)

    def jump(tick: int) -> None:
        projection = timeline._at(header, rules, tick)
        assert projection.runtime.tick == tick

    return jump


if __name__ == "__main__":
    sys.exit(measure(sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main())
