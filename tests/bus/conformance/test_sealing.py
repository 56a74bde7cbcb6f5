"""A sealed run reads as it did, goes on as it would have, and leaves little in Redis."""

from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies

from bus import copy, keys, runs, sealing
from bus.commit import commit
from bus.commit_plan import Commit
from bus.storage import evidence, log
from bus.storage.segment_format import Index, Parts, packed, unpacked
from contracts.encoding import encode
from contracts.errors import DatabaseError
from contracts.records import Decided, Observed
from tests.bus.conformance.bench import STAGES, Bench
from tests.support.segments import FilesInMemory, seal_all
from workers.sealer import Sealer


@pytest.fixture
def files(store, monkeypatch):
    monkeypatch.setattr(store, "files", FilesInMemory())
    monkeypatch.setattr(sealing, "SMALLEST_LIVE_BYTES", 1)
    monkeypatch.setattr(sealing, "SEGMENT_BYTES", 2_000)
    return store.files


@pytest.fixture
def halfway(store, files):
    """Four of six ticks are over and sealed, and the fifth has been observed."""
    run = Bench(store, max_ticks=6)
    run.serve(*[*STAGES.values()] * 4, "agent")
    run.first = run.records()
    seal_all(store, run.uid)
    assert len(files.files) > 1
    return run


def test_an_ended_run_leaves_only_its_header_and_spec_and_reads_as_before(store, files):
    run = Bench(store, max_ticks=6).play()
    events, records = run.events(), run.records()
    seal_all(store, run.uid)
    assert run.contents().keys() - {run.keys.leases} == {run.keys.run, run.keys.specs, run.keys.segments}
    assert (run.events(), run.records()) == (events, records)
    assert evidence.find(store, run.uid, [*(it.key for it in records), "decide:none"]) == {
        it.key: it for it in records
    }
    for length in range(len(events)):
        assert next(log.events(store, run.uid, after=length, until=len(events)))[1] == events[length]


def test_turns_under_way_stay_in_redis(halfway):
    assert {key.decode() for key in halfway.client.hkeys(halfway.keys.records)} == {
        record.key for record in halfway.first if record.turn.tick == 4
    }
    assert halfway.records() == halfway.first


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_a_run_goes_on_while_the_store_is_away_and_is_sealed_when_it_is_back(store, files, mode):
    run, warnings = Bench(store, max_ticks=8, mode=mode), []
    decide = run.policy.decide

    async def seal_and_leave(observation):
        if len(run.policy.asked) == 13:
            seal_all(store, run.uid)
            files.is_away = True
        return await decide(observation)

    run.policy.decide = seal_and_leave
    assert run.play().header.status == "finished" and run.header.sealed

    sealer = Sealer(store, warnings.append)
    assert not sealer.sweep() and not sealer.sweep()
    assert len(warnings) == 1 and "The store is away" in warnings[0]
    files.is_away = False
    assert sealer.sweep() and not run.client.exists(run.keys.evidence)


def test_a_sealed_request_that_comes_again_is_neither_bought_nor_recorded_again(halfway):
    for record in halfway.first:
        if record.turn.tick < 4 and isinstance(record, Observed):
            halfway.enqueue("model", {"body": encode(record), "request": record.turn.request_id})
    halfway.play()
    assert halfway.header.status == "finished"
    assert len(halfway.policy.asked) == len(set(halfway.policy.asked)) == 18
    assert len(halfway.records()) == len({record.key for record in halfway.records()}) == 18 * 4


def test_a_late_reply_loses_to_the_sealed_one(halfway):
    first = next(record for record in halfway.first if isinstance(record, Decided) and record.turn.tick == 1)
    receipt = commit(halfway.store, halfway.uid, Commit([Decided(turn=first.turn, decision=None)]))
    assert (receipt.outcome, receipt.recorded, receipt.repeated) == ("ok", [], [first])


def test_a_scan_misses_and_repeats_nothing_that_is_sealed_meanwhile(store, files):
    run = Bench(store, max_ticks=40).play()
    records, scan = run.records(), evidence.scan(store, run.uid)
    begun = [next(scan) for _ in range(5)]
    seal_all(store, run.uid)
    assert [*begun, *scan] == records


@pytest.mark.parametrize("harm", [lambda data: b"", lambda data: data[:-1], lambda data: data[::-1]])
def test_a_damaged_segment_is_named_and_harms_nothing_else(store, files, harm):
    run, other = Bench(store, max_ticks=6).play(), Bench(store, name="other").play()
    records, events = run.records(), other.events()
    seal_all(store, run.uid)
    seal_all(store, other.uid)
    name = min(name for name in files.files if name.startswith(run.uid))
    whole, files.files[name] = files.files[name], harm(files.files[name])

    for read in (run.records, run.events, lambda: evidence.find(store, run.uid, [records[0].key])):
        with pytest.raises(DatabaseError, match=f"memory/{name} is missing or damaged"):
            read()
    assert evidence.find(store, run.uid, [records[-1].key]) == {records[-1].key: records[-1]}
    assert other.events() == events
    files.files[name] = whole
    assert run.records() == records


def test_a_worker_that_needs_a_lost_segment_holds_the_run_until_it_is_restored(halfway, files):
    kept, files.files = files.files, {}
    (hold,) = halfway.play().holds
    assert (halfway.header.status, hold.code) == ("paused", "segment_damaged")
    files.files = kept
    halfway.resume(released=[hold.id])
    assert halfway.play().header.status == "finished"
    assert len(halfway.policy.asked) == 18


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_a_copy_is_sealed_as_it_is_written_and_goes_on(halfway, files, monkeypatch, is_cut_short):
    monkeypatch.setattr(sealing, "DUE_BYTES", 1)
    monkeypatch.setattr(copy, "RECORDS_PER_PAGE", 4)
    monkeypatch.setattr(copy, "_PARTS_PER_SCRIPT", 2)
    store, before = halfway.store, set(files.files)

    def before_naming():
        assert set(files.files) > before
        if is_cut_short:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        made = copy.write(store, "copy", copy.read(store, halfway.uid), before_naming=before_naming)
    if is_cut_short:
        assert set(files.files) == before
        return
    assert store.client.ttl(keys.of(made.uid).segments) == -1
    runs.stop(store, halfway.uid, "cancelled")
    halfway.uid, halfway.keys = made.uid, keys.of(made.uid)
    assert len(halfway.records()) == len(halfway.first)
    halfway.resume()
    assert (halfway.play().header.status, len(halfway.policy.asked)) == ("finished", 18)


def test_a_copy_with_no_events_is_sealed_and_its_segments_go_if_its_writer_dies(store, files, monkeypatch):
    monkeypatch.setattr(sealing, "DUE_BYTES", 1)
    run, left = Bench(store), {}

    def die():
        left.update(files=dict(files.files), copies=store.client.smembers(keys.COPIES))
        assert Sealer(store, print).sweep() and files.files == left["files"] != {}
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        copy.write(store, "copy", replace(copy.read(store, run.uid), texts=["A prompt."]), before_naming=die)
    files.files = left["files"]  # As if it had had no time to clean up, and its keys had expired.
    assert Sealer(store, print).sweep()
    assert (files.files, store.client.smembers(keys.COPIES)) == ({}, set())


def test_a_run_that_has_lost_its_list_of_segments_does_not_read_as_empty(halfway):
    halfway.client.delete(halfway.keys.segments)
    for read in (
        halfway.records,
        halfway.events,
        lambda: evidence.find(halfway.store, halfway.uid, ["tool:x"]),
    ):
        with pytest.raises(DatabaseError, match="list of its segments"):
            read()
    assert halfway.play().header.status == "failed"


def test_a_run_that_is_removed_while_it_is_sealed_leaves_no_file(store, files, monkeypatch):
    run, put = Bench(store).play(), files.put
    monkeypatch.setattr(files, "put", lambda *file: (runs.remove(store, "bench", run.uid), put(*file)))
    with pytest.raises(sealing.Overtaken):
        sealing.seal(store, files, run.header)
    assert (files.files, run.contents()) == ({}, {})


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(place=strategies.integers(0, 200), junk=strategies.binary(max_size=40), cut=strategies.integers(0, 3))
def test_a_frame_is_read_whole_or_refused(place, junk, cut):
    data, (offset, _) = packed(
        Parts([(1, b"page")], [(1, b"state")], {"turn": [(0, b"record")]}, [(b"1-0", 1)])
    )
    frame = data[offset:]
    try:
        read = unpacked(frame[:place] + junk + frame[place + cut :], Index)
    except ValueError:
        return
    assert read == unpacked(frame, Index)
