"""Input from outside counts once for its key, and is never left out once it is acknowledged."""

import pytest

from bus import inputs, runs
from contracts import log
from contracts.errors import InvalidInput
from contracts.records import Answered, Input
from tests.bus.conformance.bench import Bench


def send(run, key, text="hello"):
    given = Input(actor_id="outside", action="send_message", arguments={"text": text})
    return inputs.record(run.store, run.uid, key, given)


def heard(run):
    return [
        event.published(run.uid, 1).payload["text"] for event in run.events() if event.kind == log.MESSAGE
    ]


def test_a_key_counts_once_and_keeps_its_first_input(run):
    assert send(run, "key", "first") == send(run, "key", "second") != send(run, "other key", "third")
    assert heard(run.play()) == ["first", "third"]


def test_input_waits_while_the_run_is_paused(run):
    runs.stop(run.store, run.uid, "paused", "requested")
    send(run, "key")
    assert not heard(run.play())
    run.resume()
    assert heard(run.play()) == ["hello"]


def test_an_ended_run_still_answers_a_repeat_and_refuses_a_new_key(run):
    request_id = send(run, "key")
    assert send(run.play(), "key") == request_id
    with pytest.raises(InvalidInput, match="is finished"):
        send(run, "new key")


def test_a_run_does_not_end_past_input_that_came_during_its_last_tick(store):
    run = Bench(store, max_ticks=1)
    entries = run.take(run.bring_to(Answered))
    last_tick = run.work_for("executor", entries)
    send(run, "key")
    assert run.commit(last_tick, "executor", entries).outcome == "moved"
    assert heard(run.play()) == ["hello"]
    assert run.header.status == "finished"
