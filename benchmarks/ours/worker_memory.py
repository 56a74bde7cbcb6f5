"""Each worker's peak resident memory over a run."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from benchmarks.job import Figures, Job
from benchmarks.ours import driver, specs

SAMPLE_EVERY_S = 0.1


def measure(job: Job) -> Figures:
    ended = Event()
    with ThreadPoolExecutor() as threads:
        peaks = threads.submit(_watch, job, ended)
        try:
            driver.play(job, specs.loop(job.case))
        finally:
            ended.set()
    return peaks.result()


def _watch(job: Job, ended: Event) -> Figures:
    while not (pids := driver.worker_pids(job)).keys() >= driver.ROLES:
        assert not ended.is_set(), "The run ended before its workers were seen."
    peaks = dict.fromkeys(sorted(pids), 0.0)
    while not ended.wait(SAMPLE_EVERY_S):
        peaks = {role: max(peak, _resident_mb(pids[role])) for role, peak in peaks.items()}
    assert all(peaks.values()), "A worker ended before its memory was read."
    return {f"MB, {role}": peak for role, peak in peaks.items()}


def _resident_mb(pid: int) -> float:
    kib = subprocess.run(["ps", "-o", "rss=", "-p", str(pid)], capture_output=True).stdout
    return int(kib or 0) * 1024 / 1e6
