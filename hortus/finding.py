"""From a name or an id to the run that it means. Looking creates nothing."""

import os

from bus import runs
from bus.location import Location
from contracts import ids
from contracts.errors import InvalidInput
from hortus.handle import Handle
from hortus.sites import Server


def existing_server(data_dir: str | os.PathLike[str] | None, redis_url: str | None) -> Server | None:
    location = Location(data_dir, redis_url)
    return None if location.is_unused else Server(location)


def opened(name: str, data_dir: str | os.PathLike[str] | None, redis_url: str | None) -> Handle:
    if server := existing_server(data_dir, redis_url):
        return named(server, name)
    folder = Location(data_dir, redis_url).data_dir
    raise InvalidInput("unknown_run", f"There is no run named {name}: {folder} has no runs.")


def named(server: Server | None, name: str) -> Handle:
    if server and (uid := runs.find(server.store, name)):
        return Handle(server, uid)
    raise runs.no_such_run(name, runs.names(server.store) if server else ())


def owning(server: Server | None, any_id: str, missing: InvalidInput) -> Handle:
    """The run that a request's, an event's or a hold's id leads to."""
    uid = ids.uid_of(any_id)
    if server and uid.isalnum() and uid.isascii() and runs.read(server.store, uid):
        return Handle(server, uid)
    raise missing
