"""A hold: the one kind of record for whatever needs a person."""

from hashlib import sha256
from typing import Literal

from contracts.encoding import Versioned

HoldKind = Literal["approval", "in_doubt", "dead_letter", "model", "budget", "code_changed"]


class Hold(Versioned, frozen=True, kw_only=True):
    """`stops_run` pauses the run at once; otherwise it goes on until nothing but holds is left."""

    id: str
    kind: HoldKind
    error_class: str
    code: str
    message: str
    stops_run: bool = True
    request_id: str | None = None
    traceback: str = ""
    letter: bytes = b""


def hold_id(uid: str, cause: str) -> str:
    """One cause is one hold, however many agents or workers meet it."""
    return f"{uid}-hold-{sha256(cause.encode(errors='replace')).hexdigest()[:8]}"
