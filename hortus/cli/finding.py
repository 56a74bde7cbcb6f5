"""From what was typed to the store and the run that it means."""

from typing import Any

from bus import runs
from bus.location import Location
from contracts import ids
from contracts.errors import InvalidInput
from hortus.handle import Run
from hortus.sites import Server


def existing_server(data_dir: str | None, redis_url: str | None) -> Server | None:
    location = Location(data_dir, redis_url)
    return None if location.is_unused else Server(location)


def run_of(any_id: str, missing: InvalidInput, **where: Any) -> Run:
    """The run that a request's, an event's or a hold's id leads to."""
    server, uid = existing_server(**where), ids.uid_of(any_id)
    if server is None or not uid.isalnum() or not uid.isascii() or runs.read(server.store, uid) is None:
        raise missing
    return Run(server, uid)
