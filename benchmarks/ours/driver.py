"""Hortus as a user drives it, from Python and from the command line, on a trial's store."""

import json
import subprocess
import sysconfig
from pathlib import Path

import hortus
from benchmarks.job import Job

NAME = "trial"
DATA_DIR = "data"
ROLES = {"agent", "model", "executor"}


def play(job: Job, spec: hortus.RunSpec, name: str = NAME) -> hortus.Run:
    run = hortus.run(spec, name=name, data_dir=DATA_DIR, redis_url=job.address, progress=False)
    assert run.status == "finished", f"The run is {run.status}: {run.waiting}"
    assert run.decisions == len(spec.agents) * spec.max_ticks, f"The run made {run.decisions} decisions."
    return run


def reopen(job: Job) -> hortus.Run:
    return hortus.open(NAME, data_dir=DATA_DIR, redis_url=job.address)


def log_key(run: hortus.Run) -> str:
    return f"hortus:{{{run.uid}}}:log"


def command(job: Job, *words: str) -> list[str | Path]:
    server = ["--redis-url", job.address] if job.address else []
    return [Path(sysconfig.get_path("scripts"), "hortus"), *words, "--data-dir", DATA_DIR, *server]


def worker_pids(job: Job) -> dict[str, int]:
    status = json.loads(subprocess.check_output(command(job, "status", "--json")))
    return {worker["role"]: worker["pid"] for worker in status["workers"]}
