"""A run's specs, and the code that they name. It gets the next generation of spec when a resume changes its code.

A bundle of code is stored once, as a text under its hash. An episode uses its parent's, and stores none.
"""

from functools import lru_cache, partial
from operator import methodcaller

import msgspec

from bus import keys
from bus.connection.store import Store
from bus.storage import evidence
from bus.storage.compression import pack, unpack
from bus.storage.headers import Header
from contracts.bundle import Bundle
from contracts.encoding import decode, encode
from contracts.errors import damaged
from contracts.stored_spec import StoredSpec

_SPECS = msgspec.json.Decoder(StoredSpec)
_BUNDLES = msgspec.json.Decoder(Bundle)


def read_spec(store: Store, uid: str, generation: int) -> StoredSpec:
    """The spec without its bundles, which is enough for all but running its code."""
    blob = store.do(lambda client: client.hget(keys.of(uid).specs, generation))
    if blob is None:
        raise damaged("has lost its spec")
    return decode(unpack(blob), _SPECS)


def read_spec_with_code(store: Store, run: Header) -> StoredSpec:
    return read_spec(store, run.uid, run.generation).with_bundles(
        partial(read_bundle, store, run.uid, run.parent)
    )


def read_bundle(store: Store, uid: str, parent: str, key: str) -> Bundle:
    for owner in filter(None, (uid, parent)):
        if not _cached(key) and (text := evidence.find_text(store, owner, f"text:{key}")):
            _cached(key).append(decode(text, _BUNDLES))
    if not (found := _cached(key)):
        raise damaged("has lost its code")
    return found[0]


@lru_cache(maxsize=16)
def _cached(key: str) -> list[Bundle]:
    """It is by hash alone, so that the episodes of one sim read their code once."""
    return []


def packed_spec(spec: StoredSpec | None) -> bytes:
    return pack(encode(spec and spec.without_bundles()))


def bundles_of(spec: StoredSpec) -> dict[str, Bundle]:
    return {key: bundle for key, bundle in (spec.bundles or {}).items() if bundle}


def write_bundles(store: Store, uid: str, spec: StoredSpec) -> None:
    for key, bundle in bundles_of(spec).items():
        store.do(methodcaller("hsetnx", keys.of(uid).records, f"text:{key}", pack(encode(bundle))))


def replace_spec(store: Store, run: Header, spec: StoredSpec) -> None:
    """Use this only on a run that has ended, since a worker would keep the old spec."""
    store.do(lambda client: client.hset(keys.of(run.uid).specs, run.generation, packed_spec(spec)))
