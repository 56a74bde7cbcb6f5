"""Finding the run that a name or an id refers to. Looking for a run never creates a data directory."""

import os

from bus.connection.location import Location
from bus.storage import catalogue, headers
from contracts import ids
from contracts.errors import InvalidInput
from hortus.runs.consent import all_specs
from hortus.runs.handle import Handle
from hortus.runs.server import Server


def existing_server(data_dir: str | os.PathLike[str] | None, redis_url: str | None) -> Server | None:
    location = Location(data_dir, redis_url)
    return None if location.is_unused else Server(location)


def opened(
    name: str, data_dir: str | os.PathLike[str] | None, redis_url: str | None, *, stored_code: bool = False
) -> Handle:
    if server := existing_server(data_dir, redis_url):
        run = named(server, name)
        if stored_code:
            require_stored_code(run)
            run.stored_code = True
        return run
    folder = Location(data_dir, redis_url).data_dir
    raise InvalidInput("unknown_run", f"There is no run named {name}: {folder} has no runs.")


def named(server: Server | None, name: str) -> Handle:
    if server and (uid := catalogue.find(server.store, name)):
        return Handle(server, uid)
    raise catalogue.no_such_run(name, catalogue.names(server.store) if server else ())


def owning(server: Server | None, any_id: str, missing: InvalidInput) -> Handle:
    """The run that a request's, an event's or a hold's id leads to."""
    uid = ids.uid_of(any_id)
    if server and uid.isalnum() and uid.isascii() and headers.read(server.store, uid):
        return Handle(server, uid)
    raise missing


def require_stored_code(run: Handle) -> None:
    if not (spec := run.spec()).keeps_order and any(each.sources for each in all_specs(spec)):
        raise InvalidInput(
            "no_stored_code",
            f"{run.name} was made by Hortus 0.1.0, which stored no code. Restore its files instead.",
        )


def require_code_choice(code: object) -> None:
    if code not in ("files", "stored"):
        raise InvalidInput("invalid_option", f'code must be "files" or "stored", not {code!r:.60}.')
