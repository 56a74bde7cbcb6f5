"""Every trial's figures."""

from statistics import median

from benchmarks.cases import Case
from benchmarks.job import Figures


class NotMeasured(Exception):
    """The figure's scenario or runtime was left out, or all its trials failed."""


class Results:
    def __init__(self) -> None:
        self.samples: dict[tuple[str, Case, str], list[float]] = {}

    def add(self, runtime: str, case: Case, figures: Figures) -> None:
        for unit, figure in figures.items():
            self.samples.setdefault((runtime, case, unit), []).append(figure)

    def median(self, runtime: str, case: Case, unit: str) -> float:
        if (runtime, case, unit) not in self.samples:
            raise NotMeasured
        return median(self.samples[runtime, case, unit])
