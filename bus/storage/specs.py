"""A run's specs. It gets another, with the next generation, each time that a resume changes its code."""

import msgspec

from bus import keys
from bus.connection.store import Store
from bus.storage.compression import pack, unpack
from bus.storage.headers import Header
from contracts.encoding import decode, encode
from contracts.errors import damaged
from contracts.stored_spec import StoredSpec

_SPECS = msgspec.json.Decoder(StoredSpec)


def read_spec(store: Store, uid: str, generation: int) -> StoredSpec:
    blob = store.do(lambda client: client.hget(keys.of(uid).specs, generation))
    if blob is None:
        raise damaged("has lost its spec")
    return decode(unpack(blob), _SPECS)


def replace_spec(store: Store, run: Header, spec: StoredSpec) -> None:
    """Use this only on a run that has ended, since a worker would keep the old spec."""
    store.do(lambda client: client.hset(keys.of(run.uid).specs, run.generation, pack(encode(spec))))
