"""The spec of the temporary runs that carry the Foundry's requests to a worker, and the check of a timeout."""

from contracts.encoding import Strict
from contracts.errors import InvalidInput
from contracts.stored_spec import StoredSpec
from contracts.tools import OutsideTool
from hortus.spec.pin import pin_driven

_LONGEST_TIMEOUT_S = 1e8


class _NoDriver(Strict, frozen=True):
    """Stands in for the driver of a temporary run, which is never resumed."""


def temporary_spec(*tools: OutsideTool) -> StoredSpec:
    return pin_driven("foundry", _NoDriver(), tools)


def checked_timeout(timeout_s: float) -> float:
    if not 0 < timeout_s <= _LONGEST_TIMEOUT_S:
        raise InvalidInput(
            "invalid_timeout",
            f"A timeout is a positive number of seconds, up to {_LONGEST_TIMEOUT_S:g}, and not {timeout_s:g}.",
        )
    return float(timeout_s)
