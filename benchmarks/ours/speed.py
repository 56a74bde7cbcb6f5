"""The time from a run's first observation to its last event. As for the peers, starting is left out."""

from benchmarks.job import Figures, Job, speed_figures
from benchmarks.ours import driver, specs


def measure(job: Job) -> Figures:
    case = job.case
    spec = specs.loop_over_http(case, job.model_url) if job.model_url else specs.BY_WORLD[case.world](case)
    return speed_figures(case, driver.play(job, spec).seconds)
