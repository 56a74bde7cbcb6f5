"""The time from a run's first observation to its last event. As for the peers, starting is left out."""

from benchmarks.job import Figures, Job, speed_figures
from benchmarks.ours import driver, specs


def measure(job: Job) -> Figures:
    run = driver.play(job, specs.BY_WORLD[job.case.world](job.case))
    return speed_figures(job.case, run.seconds)
