"""What a run leaves on the server: its size with the evidence, and how fast its log folds."""

import zlib
from collections.abc import Callable
from statistics import median
from timeit import repeat

import msgspec
from redis import Redis

from benchmarks.cases import Case
from benchmarks.job import Figures, Job, speed_figures
from benchmarks.ours import driver, specs

PAGE_ENTRIES = 100


def measure(job: Job) -> Figures:
    redis, decisions = Redis.from_url(job.address), job.case.decisions
    # A first run pays for what a server holds only once, such as scripts and the ballast.
    driver.play(job, specs.loop(Case(agents=1, ticks=1)), name="warm-up")
    before = _used_bytes(redis)
    run = driver.play(job, specs.loop(job.case))
    grown = _used_bytes(redis) - before

    stored, key = driver.reopen(job), driver.log_key(run)
    assert stored.replay().digest == run.digest
    assert redis.xlen(key), f"There is no log at {key}."
    return speed_figures(job.case, run.seconds) | {
        "bytes/decision": grown / decisions,
        "decisions/s, replayed": decisions / _seconds(stored.replay),
        "decisions/s, read": decisions / _seconds(lambda: _read(redis, key)),
    }


def _used_bytes(redis: Redis) -> int:
    memory = redis.info("memory")
    return memory["used_memory"] - memory["mem_aof_buffer"]


def _read(redis: Redis, key: str) -> None:
    """The least that any reader of the log must do."""
    start = b"-"
    while page := redis.xrange(key, min=start, count=PAGE_ENTRIES):
        for _, fields in page:
            msgspec.json.decode(zlib.decompress(fields[b"events"]))
        start = b"(" + page[-1][0]


def _seconds(work: Callable[[], object]) -> float:
    return median(repeat(work, setup="gc.enable()", number=1, repeat=3))  # timeit would turn it off.
