"""Stored logs fold for ever, so these bytes never change. A new form needs a new version, and a new file."""

import zlib
from hashlib import sha256
from pathlib import Path

import msgspec

from contracts.log import START, LoggedEvent, chain
from tests.bus.conformance.bench import Bench

GOLDEN_PAGE = Path(__file__).parent / "golden" / "Page.v1.json"


def test_the_digest_chains_the_tick_actor_kind_and_payload_of_each_event():
    event = LoggedEvent("any id", "zoë", 3, "PICKED", msgspec.Raw(b'{"tree":1}'), 9, 1, 0)
    start = sha256(b"hortus log 1").digest()
    assert START.digest == start.hex()
    assert chain(start, event) == sha256(start + '[3,"zoë","PICKED",{"tree":1}]'.encode()).digest()


def test_a_tick_is_stored_as_the_golden_page(store, monkeypatch):
    monkeypatch.setattr("contracts.ids.new_uid", lambda: "901de0000000")
    run = Bench(store, max_ticks=1).play()
    ((entry_id, fields),) = run.client.xrange(run.keys.log)

    assert zlib.decompress(fields[b"events"]) == GOLDEN_PAGE.read_bytes().rstrip()
    assert (entry_id.decode(), fields[b"digest"].decode()) == (f"{run.header.length}-0", run.header.digest)
