"""The advice for each pause reason, shared by the command line, the Python API and the inspector."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from bus.connection.store import Store
from bus.storage.headers import Header
from bus.storage.holds import holds_of_each
from bus.storage.specs import read_spec, read_spec_with_code
from contracts.status import ENDED
from hortus.runs.artifacts import descendants, owner_of
from hortus.runs.consent import awaits_consent
from hortus.runs.summary import Waiting

Change = Literal["nothing", "code", "limits", "max_evals", "cache"]

_REMEDIES: dict[str | None, tuple[str, Change]] = {
    "code_changed": (
        "Restore the file and resume, resume with --stored-code, or go on with the new code",
        "code",
    ),
    "dead_letter": ("Mend the cause, then go on with", "code"),
    "model": ("When that is mended, go on with", "nothing"),
    "not_cached": ("To let it call the model, go on with", "cache"),
    "approval": ("Approve or deny each call, then go on with", "nothing"),
    "input": ("Answer each turn, then go on with", "nothing"),
    "in_doubt": ("Find out what happened and resolve each hold, then go on with", "nothing"),
    "budget": ("Go on with a higher limit, such as", "limits"),
    "max_evals": ("Go on with more, such as", "max_evals"),
    "schema_too_new": ("A worker is older than the run. Upgrade them all, then go on with", "nothing"),
    "store_full": (
        "The store is full. Free some disk, raise `maxmemory` or remove old runs, then",
        "nothing",
    ),
}
_PLAIN: tuple[str, Change] = "Go on with", "nothing"


class Resuming(NamedTuple):
    """How a stopped run goes on. `words` are those of a command, after `hortus`."""

    advice: str
    words: list[str]


def remedy(pause_reason: str | None, call: Callable[[Change], str]) -> str:
    """Returns the advice for a pause. `call` formats the call that resumes with a change."""
    advice, change = _REMEDIES.get(pause_reason, _PLAIN)
    return f"{advice}: {call(change)}"


def remedy_in_python(hold: Waiting, owner: str) -> str:
    """`owner` is what the advice calls the run or the study."""
    arguments = {"code": "accept_code=True", "limits": "limits=hortus.Limits(...)", "cache": "cache=True"}
    return remedy(
        hold.code if hold.code == "not_cached" else hold.kind,
        lambda change: f"{owner}.resume({arguments.get(change, '')})",
    )


def resuming(store: Store, run: Header) -> Resuming:
    """Returns a command that gets further as it stands. An episode goes on with the run that it belongs to."""
    if (owner := owner_of(store, run)) and owner.status not in ENDED:
        run = owner
    is_not_cached = run.pause_reason == "model" and "not_cached" in _hold_codes(store, run)
    advice, change = _REMEDIES.get("not_cached" if is_not_cached else run.pause_reason, _PLAIN)
    words = ["resume", run.name]
    if change == "cache":
        words.append("cache=true")
    elif change == "limits":
        words += _higher_limits(store, run)
    elif change == "max_evals":
        words += _more_evaluations(store, run)
    if awaits_consent(read_spec_with_code(store, run)):
        advice, change = "It came from an archive. If you trust its code, go on with", "code"
    return Resuming(advice, [*words, "--accept-code"] if change == "code" else words)


def _higher_limits(store: Store, run: Header) -> list[str]:
    """Each limit that was reached becomes twice what has been spent, which may be well past it."""
    limits, usd, tokens, settings = run.limits, run.cost_usd, run.tokens, []
    if limits.usd is not None and usd >= limits.usd:
        settings.append(f"limits.usd={2 * usd or 1:.2g}")
    if limits.tokens is not None and tokens >= limits.tokens:
        settings.append(f"limits.tokens={2 * tokens or 100_000}")
    if "too_many_steps" in _hold_codes(store, run):
        settings.append(f"limits.steps_per_turn={2 * limits.steps_per_turn}")
    return settings


def _hold_codes(store: Store, run: Header) -> set[str]:
    """With those of its episodes."""
    paused = [each.uid for each in (run, *descendants(store, run)) if each.status == "paused"]
    return {hold.code for own in holds_of_each(store, paused) for hold in own}


def _more_evaluations(store: Store, run: Header) -> list[str]:
    driver = read_spec(store, run.uid, run.generation).driver
    most = driver and driver.config.get("max_evals")
    return [f"max_evals={2 * most}"] if most else []
