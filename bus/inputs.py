"""Input from outside a run. It is recorded before it is acknowledged, and the executor later adds it to the log."""

from collections.abc import Iterator
from operator import methodcaller

import msgspec
from msgspec.structs import replace

from bus import keys
from bus.connection.store import Store
from bus.queue import pools
from bus.storage import headers
from bus.storage.compression import pack
from contracts import ids
from contracts.encoding import decode, encode
from contracts.errors import InvalidInput, damaged
from contracts.records import Close, Input

_INPUTS = msgspec.json.Decoder(Input)


def record(store: Store, uid: str, key: str, given: Input) -> str:
    """Record the input, unless its key was used before. Returns the request_id of the first with that key."""
    _keep_swept(store, uid)
    _, *number = store.script(
        "input", uid, record_key(key), encode(replace(given, key=key)), encode(Close()), pack(b"")
    )
    if not number:
        run = headers.require(store, uid)
        raise InvalidInput("run_ended", f"{run.name} is {run.status}, and takes no more input.")
    _keep_swept(store, uid)
    return ids.input_id(uid, int(number[0]))


def record_key(key: str) -> str:
    return f"input:{key}"


def read(store: Store, uid: str, *, after: int, until: int) -> Iterator[Input]:
    for first in range(after, until, 100):
        end = min(first + 100, until)
        found = store.do(methodcaller("lrange", keys.of(uid).inputs, first, end - 1))
        if len(found) < end - first:
            raise damaged("has lost some of its input")
        yield from (decode(given, _INPUTS) for given in found)


def _keep_swept(store: Store, uid: str) -> None:
    run = headers.require(store, uid)
    if run.status == "running":
        pools.add_run(store, uid, run.pool)
