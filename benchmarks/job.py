"""What a trial's processes are told, and how they answer. Peers import this, so it needs no library."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from benchmarks.cases import Case

Figures = dict[str, float]  # By unit, such as "decisions/s".

VARIABLE = "BENCHMARK_JOB"
ANSWER = "figures.json"


class Job(NamedTuple):
    """`address` is that of the trial's server, if it has one. Its store is the working directory.

    `model_url` is the base URL of the mock model, if the case is over HTTP.
    """

    case: Case
    address: str | None
    model_url: str | None

    def as_environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(self)}


def current_job() -> Job:
    case, address, model_url = json.loads(os.environ[VARIABLE])
    return Job(Case(*case), address, model_url)


def speed_figures(case: Case, seconds: float) -> Figures:
    if case.latency_s:
        return {"s": seconds}
    if case.agents == 1:
        return {"ms/decision": 1000 * seconds / case.decisions}
    return {"decisions/s": case.decisions / seconds}


def answer(figures: Figures) -> None:
    """Renamed into place, since the trial ends the moment that the file exists."""
    draft = Path(f"{ANSWER}.draft")
    draft.write_text(json.dumps(figures))
    draft.rename(ANSWER)
