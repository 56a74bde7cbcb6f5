"""What workers make of messages that come again, or that are no messages at all."""

import re
from base64 import b64decode

from bus import keys
from tests.support.gardens import AGENTS, HALFWAY
from tests.support.waiting import wait_until

STAGES = ("agent", "model", "executor")
SAME_ID = "9999999999999-0"  # An entry's id is unique only in its own queue.


def run_keys(server):
    return keys.of(server.client.hget(keys.NAMES, "demo").decode())


def test_a_request_that_comes_again_at_any_stage_to_two_workers_has_one_effect(
    project, garden, policy, server
):
    policy.hold(from_tick=0)
    play = garden.start("--workers=2")
    policy.wait_for_calls(AGENTS, tick=0)
    run = run_keys(server)
    sent = entries_sent(server, run, while_doing=lambda: policy.hold(from_tick=HALFWAY))
    first = project.json("trace", policy.calls(tick=1)[0].request_id)

    for queue, fields in 2 * sent:
        server.client.xadd(queue, fields)
    wait_until(lambda: server.client.xlen(run.executor) + server.client.xlen(run.agent) == 0)

    garden.assert_ends_calmly(play)
    assert {queue for queue, _ in sent} == {getattr(run, stage) for stage in STAGES}
    assert project.json("trace", first["request_id"]) == first


def entries_sent(server, run, *, while_doing):
    """All that is put on the run's queues from now until the calls of the tick HALFWAY are."""
    sent, queues = [], {getattr(run, stage) for stage in STAGES}
    with server.client.monitor() as monitor:
        while_doing()
        while sum(queue == run.model for queue, _ in sent) < AGENTS * HALFWAY:
            words = monitored_words(monitor.connection.read_response())
            if words[0] == "XADD" and words[1] in queues:
                sent.append((words[1], dict(zip(words[3::2], words[4::2], strict=True))))
    return sent


def monitored_words(line):
    quoted = re.findall(rb'"((?:[^"\\]|\\.)*)"', line)
    return [word.decode("unicode_escape") for word in quoted]


def test_a_malformed_message_becomes_a_dead_letter_and_the_worker_lives(project, garden, policy, server):
    malformed = {"agent": {"body": b"\xff"}, "model": {"no": "body"}, "executor": {"body": b'{"stage": "?"}'}}
    play = garden.start_and_hold()
    workers = project.worker_pids()
    for stage, fields in malformed.items():
        server.client.xadd(getattr(run_keys(server), stage), fields, id=SAME_ID)

    letters = wait_until(lambda: dead_letters(project, server), "the workers have read them")
    assert sorted(letters) == sorted(fields.get("body", b"") for fields in malformed.values())
    assert project.worker_pids() == workers
    policy.release()
    assert play.wait(0).json["digest"] == garden.calm_digest


def dead_letters(project, server):
    """Their bytes, once no queue has a malformed message left."""
    if not any(server.client.xrange(getattr(run_keys(server), stage), SAME_ID, SAME_ID) for stage in STAGES):
        waiting = project.json("status")["waiting"]
        return [b64decode(hold["letter"]) for hold in waiting if hold["kind"] == "dead_letter"]
    return None


def test_a_worker_goes_on_listening_after_a_hint_that_it_cannot_read(garden, server, pool):
    """As one from another version may be. A deaf worker would take one step per sweep."""
    workers = pool.start()
    wait_until(lambda: len(server.client.client_list("pubsub")) == len(workers), "all workers listen")
    for channel in server.client.pubsub_channels():
        server.client.publish(channel, "nonsense\n" * 20)

    garden.assert_ends_calmly(garden.start(pool.OPTION))
    assert len(server.client.client_list("pubsub")) == len(workers)
