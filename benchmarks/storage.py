"""Do memory, start-up, disk and speed hold as a store grows? `python -m benchmarks.storage`, on an idle Linux machine.

One run writes 2 GB of evidence, counted unpacked, with views of 6 kB and replies of 1 kB from a mock model over
HTTP. Then 10,000 tiny runs are imported beside it. The "empty" store has one run of one tick, so that there is
something to trace. A cold command finds no server running, though the system may have its files cached.
Times are medians, of whole commands. The exit code is 1 if a target is missed.

The targets are for the full size. In a small trial, fixed costs hide or swell the ratios.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from math import ceil
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import NamedTuple

import zstandard

import hortus
from benchmarks import mock_model, prompts, servers
from benchmarks.errors import BenchmarkError
from benchmarks.ours import diary
from benchmarks.sandbox import Sandbox, open_sandbox
from bus.connection.location import Location
from bus.storage import catalogue, evidence
from contracts.encoding import encode
from contracts.ids import turn_id
from contracts.records import Decided
from hortus.runs import archive

EVIDENCE_BYTES = 2e9
TINY_RUNS = 10_000
TIMED_TICKS = 100
COLD_TRIALS, TIMED_TRIALS = 5, 3
IMPORTERS = 3  # Each spends much of its time waiting for the disk.
ZSTD_LEVEL = 3
HORTUS = (sys.executable, "-m", "hortus")


class Row(NamedTuple):
    what: str
    figure: float
    target: float
    details: str = ""
    is_floor: bool = False

    @property
    def is_met(self) -> bool:
        return self.figure >= self.target if self.is_floor else self.figure <= self.target

    def __str__(self) -> str:
        target = f"at {'least' if self.is_floor else 'most'} {self.target:g}"
        verdict = "met" if self.is_met else "MISSED"
        return f"| {self.what} | {self.details} | {self.figure:,.2f} | {target} | {verdict} |"


class Contents(NamedTuple):
    """`packed_chats` is the size of the run's prompts and replies alone, as one zstd stream."""

    uid: str
    evidence_bytes: int
    packed_chats: int


class Model:
    """The mock, in a thread of this process, which otherwise only waits."""

    def __init__(self) -> None:
        self.counts, self._replies = mock_model.Counts(), count()
        loop = asyncio.new_event_loop()
        connection = partial(mock_model.Connection, self.counts, 0, self._reply)
        server = loop.run_until_complete(
            loop.create_server(connection, servers.LOOPBACK, 0, backlog=mock_model.BACKLOG)
        )
        self.url = f"http://{servers.LOOPBACK}:{server.sockets[0].getsockname()[1]}/v1"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    def _reply(self, body: bytes) -> bytes:
        number = next(self._replies)
        text = " ".join(prompts.remark(f"reply:{number}:{half}") for half in range(2))
        reply = json.dumps({"goal": "", "reason": "", "action": "write", "arguments": {"text": text}})
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": len(reply) // 4}
        return mock_model.reply_with({"content": reply}, "stop", usage=usage)

    def play(self, name: str, ticks: int) -> tuple[str, ...]:
        """The command for a run against this model."""
        return sys.executable, "-m", diary.__name__, name, str(ticks), self.url


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=1, help="of all sizes; 0.02 is a quick check (default: %(default)s)"
    )
    parser.add_argument(
        "--folder", type=Path, default=".", help="where the stores are made, on a real disk (default: here)"
    )
    options = parser.parse_args()
    if not options.scale > 0:
        parser.error("--scale must be above 0.")
    for name in [name for name in os.environ if name.startswith("HORTUS_")]:
        del os.environ[name]  # They could lead to a store that matters.
    folder, model, rows = options.folder.resolve(), Model(), []
    print("| | measured | figure | target | |\n|---|---|---:|---|---|", flush=True)
    for part in (embedded_rows, sealing_rows):
        for row in part(folder, model, options.scale):
            rows.append(row)
            print(row, flush=True)
    return int(not all(row.is_met for row in rows))


def embedded_rows(folder: Path, model: Model, scale: float) -> Iterable[Row]:
    with open_sandbox(folder) as empty, open_sandbox(folder) as full:
        seconds_of(empty, *model.play("diary", 1))
        (tick,) = apart(contents_of, [data_dir(empty)])
        ticks = ceil(scale * EVIDENCE_BYTES / tick.evidence_bytes)
        early_mb, peak_mb = server_peaks(full, model, ticks)
        wait_for_no_server(full)
        disk = sum(each.stat().st_blocks * 512 for each in (data_dir(full) / "server").rglob("*"))
        (run,) = apart(contents_of, [data_dir(full)])
        gigabytes = run.evidence_bytes / 1e9
        size = f"{ticks * diary.AGENTS:,} decisions, {gigabytes:.2f} GB of evidence"
        yield Row("peak server memory, MB", peak_mb, 250, size)
        peaks = f"{peak_mb:.1f} MB / {early_mb:.1f} MB"
        yield Row(f"the same, over that at {gigabytes / 4:.2f} GB", peak_mb / early_mb, 1.2, peaks)
        what = f"server folder, over prompts and replies as one stream of zstd level {ZSTD_LEVEL}"
        yield Row(
            what, disk / run.packed_chats, 1.3, f"{disk / 1e6:,.1f} MB / {run.packed_chats / 1e6:,.1f} MB"
        )

        add_tiny_runs(full, tiny_runs := ceil(scale * TINY_RUNS))
        turns = {full: turn_id(run.uid, seat=0, turn=ticks // 2), empty: turn_id(tick.uid, seat=0, turn=0)}
        commands = {
            "runs --limit 20": lambda _: ("runs", "--limit", "20"),
            "trace": lambda store: ("trace", turns[store]),
            "play": lambda _: ("play", "navigation", "env.num_agents=2", "env.max_ticks=5"),
        }
        for name, words in commands.items():
            trials = [
                [cold_seconds(store, words(store)) for store in (full, empty)]
                for _ in range(ceil(min(1, scale) * COLD_TRIALS))
            ]
            large, small = map(median, zip(*trials, strict=True))
            what = f"cold `{name}` with {tiny_runs:,} more runs, over an empty store's"
            yield Row(what, large / small, 1.3, f"{large:.2f} s / {small:.2f} s")
        for store in (full, empty):
            wait_for_no_server(store)


def sealing_rows(folder: Path, model: Model, scale: float) -> Iterable[Row]:
    ticks = ceil(scale * TIMED_TICKS)

    def rate(*, is_sealed: bool) -> float:
        with open_sandbox(folder) as sandbox:
            segments = sandbox.folder / "segments"
            sandbox.environment["HORTUS_REDIS_URL"] = servers.redis(sandbox)
            sandbox.environment["HORTUS_STORE_URL"] = segments.as_uri() if is_sealed else ""
            seconds = seconds_of(sandbox, *model.play("diary", ticks))
            if is_sealed != any(segments.rglob("*.segment")):
                raise sandbox.failure("The run was not sealed as asked")
            return ticks * diary.AGENTS / seconds

    trials = [
        (rate(is_sealed=True), rate(is_sealed=False)) for _ in range(ceil(min(1, scale) * TIMED_TRIALS))
    ]
    sealed, plain = map(median, zip(*trials, strict=True))
    details = f"{sealed:,.0f} / {plain:,.0f}, in runs of {ticks * diary.AGENTS:,}"
    yield Row("decisions a second with sealing, over without", sealed / plain, 0.9, details, is_floor=True)


def server_peaks(store: Sandbox, model: Model, ticks: int) -> tuple[float, float]:
    """The server's peak megabytes after a quarter of a run, and after all of it with its last sealing.

    The child that rewrites the append-only file is not counted, since it shares the server's pages.
    """
    quarter = model.counts.requests + ticks * diary.AGENTS / 4
    process, early = store.start(*model.play("diary", ticks)), 0.0
    while process.poll() is None:
        if not early and model.counts.requests >= quarter:
            early = peak_megabytes(store)
        time.sleep(0.02)
    if process.returncode:
        raise store.failure("The large run failed")
    store.processes.remove(process)
    peak = peak_megabytes(store)  # The server stays for a moment after its last client.
    return early or peak, peak


def peak_megabytes(store: Sandbox) -> float:
    status = Path("/proc", pid_file(store).read_text().strip(), "status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def contents_of(folder: Path) -> Contents:
    uid = hortus.open("diary", data_dir=folder).uid
    packer, size, packed = zstandard.ZstdCompressor(level=ZSTD_LEVEL).compressobj(), 0, 0
    for record in evidence.scan(Location(folder).open(), uid):
        size += len(encode(record))
        if isinstance(record, Decided):
            if not (record.decision and record.exchange):
                raise BenchmarkError("A reply of the mock was refused, so the run is not the one intended.")
            texts = [*(message["content"] for message in record.exchange.chat), record.exchange.reply]
            packed += len(packer.compress("".join(texts).encode()))
    return Contents(uid, size, packed + len(packer.flush()))


def add_tiny_runs(store: Sandbox, runs: int) -> None:
    """Importing makes runs many times faster than a sim does."""
    seconds_of(store, *HORTUS, "play", "navigation", "run=tiny", "env.num_agents=1", "env.max_ticks=1")
    seconds_of(store, *HORTUS, "export", "tiny", "tiny.hortus")
    shares = [range(first, runs, IMPORTERS) for first in range(1, IMPORTERS + 1)]
    apart(partial(import_copies, data_dir(store), store.folder / "tiny.hortus"), shares)
    seconds_of(store, sys.executable, "-m", "workers.sealer")
    if any(apart(unsealed, [data_dir(store)])):
        raise store.failure("Some runs were not sealed")


def import_copies(folder: Path, file: Path, numbers: range) -> None:
    for number in numbers:
        archive.import_(Location(folder), file, name=f"tiny-{number}", accept_code=False)


def unsealed(folder: Path) -> list[str]:
    return catalogue.unsealed(Location(folder).open())


def apart(function: Callable, arguments: Sequence) -> list:
    """Call it in a process for each argument. This one must never be a client, or the server would stay up."""
    with ProcessPoolExecutor(len(arguments), mp_context=get_context("spawn")) as processes:
        return list(processes.map(function, arguments))


def cold_seconds(store: Sandbox, words: Sequence[str]) -> float:
    wait_for_no_server(store)
    return seconds_of(store, *HORTUS, *words)


def seconds_of(sandbox: Sandbox, *command: str) -> float:
    began = time.perf_counter()
    process = sandbox.start(*command)
    if process.wait():
        raise sandbox.failure(f"{subprocess.list2cmdline(command[1:])} failed")
    sandbox.processes.remove(process)
    return time.perf_counter() - began


def wait_for_no_server(store: Sandbox) -> None:
    store.wait_for(lambda: not pid_file(store).exists())
    time.sleep(0.1)  # It removes that file just before it exits.


def data_dir(store: Sandbox) -> Path:
    return store.folder / ".hortus"


def pid_file(store: Sandbox) -> Path:
    return data_dir(store) / "server" / "server.pid"


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(str(error))
