"""The CPU that one `turn.ask` costs the caller, the workers and the server, with its share of the turn."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from redis import Redis

import hortus
from benchmarks import prompts
from benchmarks.job import Figures, Job
from benchmarks.ours import specs, warm

UNIT = "CPU us/call"


class Process(NamedTuple):
    parent: int
    cpu_s: float


class Asker(warm.Metered):
    caller_pid: int
    server_pid: int

    async def think(self, view: dict, turn: hortus.Turn) -> dict:
        model = specs.language_model(self.model_url)
        for step in range(self.calls):
            reply = await turn.ask(model, prompts.chat(view, step))
        return msgspec.json.decode(reply)

    def read_meter(self) -> Figures:
        processes = _processes()
        workers = [pid for pid, each in processes.items() if each.parent == self.caller_pid]
        assert os.getpid() in workers, "The workers are not the caller's children."
        groups = {
            UNIT: [self.caller_pid, *workers, self.server_pid],
            f"{UNIT}, model worker": [os.getpid()],
            f"{UNIT}, server": [self.server_pid],
        }
        return {unit: sum(processes[pid].cpu_s for pid in pids) for unit, pids in groups.items()}


def _processes() -> dict[int, Process]:
    """The CPU includes that of ended children, since the server forks one to rewrite its file."""
    found, clock_rate = {}, os.sysconf("SC_CLK_TCK")
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It may have ended.
            fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            found[int(folder.name)] = Process(int(fields[1]), sum(map(int, fields[11:15])) / clock_rate)
    return found


def measure(job: Job) -> Figures:
    assert Path("/proc/self/stat").exists(), "This scenario reads /proc, so it needs Linux."
    server_pid = Redis.from_url(job.address).info("server")["process_id"]
    seconds = warm.used(job, Asker, caller_pid=os.getpid(), server_pid=server_pid)
    return {unit: 1e6 * each / (job.case.decisions * job.case.calls) for unit, each in seconds.items()}
