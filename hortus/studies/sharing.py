"""Exporting any run. A study's archive gets the metrics that its tables show, with those written afterwards."""

import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

from contracts.errors import InvalidInput
from contracts.log import Metric
from hortus.runs.handle import Handle
from hortus.studies.driver import Sim
from hortus.studies.folding import Folder


def export(run: Handle, path: Path, folder: Folder | None = None) -> list[str]:
    """Returns a warning for each thing that was left out, or that a reader would miss."""
    from hortus.runs import archive
    from hortus.studies.metrics import metrics_of

    metrics, warnings = dict[str, list[Metric]](), list[str]()
    if run.header().kind == Sim.kind:
        # If today's code fails, each episode gets the metrics that were played.
        with suppress(InvalidInput), redirect_stdout(sys.stderr):
            found = metrics_of(run, folder or Folder(run))
            metrics, warnings = found.by_uid(), found.warnings
    return [*warnings, *archive.export(run, path, metrics)]
