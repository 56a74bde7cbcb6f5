"""The time of a whole `hortus play` command on an empty directory, from its start to its exit."""

import subprocess
import time

from benchmarks.job import Figures, Job
from benchmarks.ours import driver, specs


def measure(job: Job) -> Figures:
    case, policy = job.case, specs.language_model(job.model_url) if job.model_url else "fake://"
    sizes = f"env.num_agents={case.agents}", f"env.max_ticks={case.ticks}"
    start = time.perf_counter()
    subprocess.run(driver.command(job, "play", case.world, *sizes, f"policy_uri={policy}"), check=True)
    return {"s": time.perf_counter() - start}
