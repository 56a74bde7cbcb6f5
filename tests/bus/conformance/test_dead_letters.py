"""What no worker can handle is set aside with its bytes, and the worker lives."""

import pytest

from contracts.encoding import encode
from contracts.records import Close, Decided, Wake
from tests.bus.conformance.bench import QUEUES


@pytest.mark.parametrize("queue", QUEUES)
@pytest.mark.parametrize(
    "body", [b"\xff\x00 no JSON", b"", b'{"stage":"wake","surprise":1}', b"[" * 5_000], ids=len
)
def test_a_malformed_message_becomes_a_dead_letter_and_the_run_goes_on(run, queue, body):
    run.enqueue(queue, {"body": body})
    (hold,) = run.play().holds
    assert (hold.kind, hold.code, hold.letter) == ("dead_letter", "malformed_message", body)
    assert run.header.status == "finished"


@pytest.mark.parametrize(("queue", "message"), [("agent", Close()), ("model", Wake()), ("executor", Wake())])
def test_a_message_on_the_wrong_queue_becomes_a_dead_letter(run, queue, message):
    run.enqueue(queue, {"body": encode(message)})
    (hold,) = run.play().holds
    assert f"does not belong on the {queue} queue" in hold.message


def test_an_entry_with_no_body_becomes_a_dead_letter(run):
    run.enqueue("model", {"something": "else"})
    assert [hold.code for hold in run.play().holds] == ["malformed_message"]


def test_a_message_from_a_newer_hortus_holds_the_run_and_is_not_skipped(run):
    run.enqueue(run.bring_to(Decided), {"body": b'{"stage":"dream","schema_version":3}'})
    (hold,) = run.play().holds
    assert (run.header.status, hold.code) == ("paused", "schema_too_new")
    assert "Upgrade Hortus" in hold.message
    assert run.header.ticks == 0
