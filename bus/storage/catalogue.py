"""The names of runs. A name is only a label for a uid."""

from collections.abc import Iterable
from shlex import quote

from bus import keys
from bus.connection.store import Store
from contracts.errors import InvalidInput, alternatives

MAX_NAME_CHARS = 200


def require_valid_name(name: str) -> None:
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= MAX_NAME_CHARS):
        raise InvalidInput(
            "invalid_name", f"{name!r:.80} cannot be a name. Use 1 to {MAX_NAME_CHARS} printable characters."
        )


def require_run_name(name: str) -> None:
    require_valid_name(name)
    if name.startswith("-"):
        raise InvalidInput(
            "invalid_name", f"A command would take {name} for an option. Begin it with no dash."
        )


def name_in_use(name: str) -> InvalidInput:
    return InvalidInput(
        "name_in_use",
        f"A run named {name} exists. Continue it with `hortus resume {quote(name)}`, "
        f"remove it with `hortus rm {quote(name)}`, or choose another name.",
    )


def find(store: Store, name: str) -> str | None:
    uid: bytes | None = store.do(lambda client: client.hget(keys.NAMES, name.encode(errors="replace")))
    return uid.decode() if uid else None


def names(store: Store) -> dict[str, str]:
    """Each run's uid, by its name."""
    found = store.do(lambda client: client.hgetall(keys.NAMES))
    return {name.decode(): uid.decode() for name, uid in found.items()}


def no_such_run(name: str, known: Iterable[str]) -> InvalidInput:
    return InvalidInput("unknown_run", f"There is no run named {name}. {alternatives(name, known)}")
