"""Finding the run that a name or an id refers to. Looking for a run never creates a data directory."""

import os

from bus.connection.location import Location
from bus.storage import catalogue, headers
from contracts import ids
from contracts.errors import InvalidInput
from hortus.runs.handle import Handle
from hortus.runs.server import Server


def existing_server(data_dir: str | os.PathLike[str] | None, redis_url: str | None) -> Server | None:
    location = Location(data_dir, redis_url)
    return None if location.is_unused else Server(location)


def opened(name: str, data_dir: str | os.PathLike[str] | None, redis_url: str | None) -> Handle:
    if server := existing_server(data_dir, redis_url):
        return named(server, name)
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
