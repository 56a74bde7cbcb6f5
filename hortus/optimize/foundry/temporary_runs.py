"""The temporary runs in which the Foundry's requests reach a worker, and the check of their timeouts."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from contracts.encoding import Strict
from contracts.errors import InvalidInput
from contracts.tools import OutsideTool
from hortus.runs.driver import DriverContext
from hortus.runs.options import ResumeOptions
from hortus.runs.server import Server
from hortus.spec.pin import pin_driven

_LONGEST_TIMEOUT_S = 1e8


class _NoDriver(Strict, frozen=True):
    """Stands in for the driver of a temporary run, which is never resumed."""


def temporary_run(
    server: Server, role: str, options: ResumeOptions | None, tools: Sequence[OutsideTool] = ()
) -> AbstractContextManager[DriverContext]:
    return server.temporary_run(pin_driven("foundry", _NoDriver(), tools), [role], options or ResumeOptions())


def checked_timeout(timeout_s: float) -> float:
    if not 0 < timeout_s <= _LONGEST_TIMEOUT_S:
        raise InvalidInput(
            "invalid_timeout",
            f"A timeout is a positive number of seconds, up to {_LONGEST_TIMEOUT_S:g}, and not {timeout_s:g}.",
        )
    return float(timeout_s)
