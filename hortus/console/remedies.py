"""The advice for each pause reason, shared by the command line and the Python API."""

from collections.abc import Callable
from typing import Literal

Change = Literal["nothing", "code", "limits", "max_evals"]

_REMEDIES: dict[str | None, tuple[str, Change]] = {
    "code_changed": (
        "Restore the file and resume, resume with the stored code, or go on with the new code",
        "code",
    ),
    "dead_letter": ("Mend the cause, then go on with", "code"),
    "model": ("When that is mended, go on with", "nothing"),
    "approval": ("Approve or deny each call, then go on with", "nothing"),
    "input": ("Answer each turn, then go on with", "nothing"),
    "in_doubt": ("Find out what happened and resolve each hold, then go on with", "nothing"),
    "budget": ("Go on with a higher limit", "limits"),
    "max_evals": ("Go on with more", "max_evals"),
    "schema_too_new": ("A worker is older than the run. Upgrade them all, then go on with", "nothing"),
    "store_full": (
        "The store is full. Free some disk, raise `maxmemory` or remove old runs, then",
        "nothing",
    ),
}


def remedy(pause_reason: str | None, resuming: Callable[[Change], str]) -> str:
    """Returns the advice for a pause. `resuming` formats the command or call that resumes with a change."""
    advice, change = _REMEDIES.get(pause_reason, ("Go on with", "nothing"))
    return f"{advice}: {resuming(change)}"


def remedy_in_python(pause_reason: str | None, owner: str) -> str:
    """`owner` is what the advice calls the run or the study."""
    arguments = {"code": "accept_code=True", "limits": "limits=hortus.Limits(...)"}
    return remedy(pause_reason, lambda change: f"{owner}.resume({arguments.get(change, '')})")
