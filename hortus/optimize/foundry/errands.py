"""What the Foundry's short-lived runs have in common."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from contracts.encoding import Strict
from contracts.errors import InvalidInput
from contracts.tools import OutsideTool
from hortus.driving import Session
from hortus.pinning import pin_driven
from hortus.sites import Server
from hortus.watching import Serving

_LONGEST_TIMEOUT_S = 1e8


class Visit(Strict, frozen=True):
    """Stands for the driver in an errand's spec. An errand is never resumed, so there is nothing to store."""


def errand(
    server: Server, role: str, serving: Serving | None, tools: Sequence[OutsideTool] = ()
) -> AbstractContextManager[Session]:
    return server.errand(pin_driven("foundry", Visit(), tools), [role], serving or Serving())


def checked_timeout(timeout_s: float) -> float:
    if not 0 < timeout_s <= _LONGEST_TIMEOUT_S:
        raise InvalidInput(
            "invalid_timeout",
            f"A timeout is a positive number of seconds, up to {_LONGEST_TIMEOUT_S:g}, and not {timeout_s:g}.",
        )
    return float(timeout_s)
