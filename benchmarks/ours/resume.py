"""The time from typing `hortus resume` to the first new event, after SIGKILL of a command and its workers."""

import multiprocessing
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from redis import Redis

from benchmarks.job import Figures, Job
from benchmarks.ours import driver, specs
from benchmarks.ours.walk import StallingWalker

STALLED = Path("stalled").resolve()
RELEASED = Path("released").resolve()
PATIENCE_MS = 60_000


def measure(job: Job) -> Figures:
    _play_and_kill(job)
    RELEASED.touch()
    redis, key = Redis.from_url(job.address, socket_timeout=None), driver.log_key(driver.reopen(job))
    [(last_entry, _)] = redis.xrevrange(key, count=1)

    start = time.perf_counter()
    command = subprocess.Popen(driver.command(job, "resume", driver.NAME))
    assert redis.xread({key: last_entry}, count=1, block=PATIENCE_MS), "The run did not go on."
    seconds = time.perf_counter() - start
    assert command.wait() == 0, "The resumed run did not finish."
    return {"s": seconds}


def _play_and_kill(job: Job) -> None:
    command = multiprocessing.get_context("spawn").Process(target=_play_until_stalled, args=(job,))
    command.start()
    while not STALLED.exists():
        assert command.is_alive(), "The run ended before it could be killed."
        time.sleep(0.05)
    for pid in [command.pid, *driver.worker_pids(job).values()]:  # The command first, or it restarts them.
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    command.join()


def _play_until_stalled(job: Job) -> None:
    policy = StallingWalker(job.case.ticks, stalled_file=str(STALLED), released_file=str(RELEASED))
    driver.play(job, specs.loop(job.case._replace(ticks=job.case.ticks + 1), policy))
