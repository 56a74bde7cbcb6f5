"""One trial of Hortus, in a process that `runtimes.py` starts."""

from importlib import import_module

from benchmarks.job import answer, current_job

if __name__ == "__main__":
    job = current_job()
    answer(import_module(f"benchmarks.ours.{job.case.probe}").measure(job))
