"""Each failure of a model has its stated outcome, and none changes the story."""

import threading
import time
import traceback
from contextlib import suppress
from email.utils import formatdate

import pytest

from contracts.errors import NetworkFailure
from hortus import Limits
from tests.support.scripted_model import HANG_UP, SILENCE, Failure, Raw, decision
from tests.workers.model.providers.playing import error_of, first_trace, only_hold, play

OVERFLOW = "This model's maximum context length is 2048 tokens: the input length exceeds the context length."
NO_QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    ("failure", "outcome", "code"),
    [
        (Failure(429), "network_failure", "rate_limited"),
        (Failure(429, f"{NO_QUOTA} Please retry in 2s."), "network_failure", "rate_limited"),
        (Failure(500), "network_failure", "server_error"),
        (Failure(503), "network_failure", "server_error"),
        (HANG_UP, "network_failure", "server_error"),
        (Raw(b"<html>"), "network_failure", "server_error"),
        (Failure(408), "model_timeout", "provider_timeout"),
    ],
)
def test_a_passing_failure_is_recorded_and_tried_again(model, failure, outcome, code):
    calm = play(model.uri())
    model.script(failure, decision())
    run = play(model.uri())
    assert [(each.outcome, each.code) for each in first_trace(run).attempts] == [
        (outcome, code),
        ("ok", None),
    ]
    assert (run.digest, len(model.requests)) == (calm.digest, 3)


def test_a_silent_model_times_out_and_is_asked_again(model):
    calm = play(model.uri())
    model.script(SILENCE, decision())
    run = play(model.uri(), limits=Limits(call_timeout_s=1))
    assert (first_trace(run).attempts[0].outcome, run.digest) == ("model_timeout", calm.digest)


@pytest.mark.parametrize(
    ("failure", "code", "remedy"),
    [
        (Failure(401), "bad_credentials", "_API_KEY"),
        (Failure(403), "bad_credentials", "_API_KEY"),
        (Failure(404), "unknown_model", "There is no model"),
        (Failure(400, OVERFLOW), "prompt_too_long", "Shorten"),
        (Failure(402), "quota_spent", "Add credit"),
        (Failure(429, NO_QUOTA), "quota_spent", "Add credit"),
    ],
)
def test_what_needs_a_person_holds_the_run_at_once(model, failure, code, remedy):
    model.script(failure, decision())
    run = play(model.uri())
    hold = only_hold(run)
    assert (hold.kind, hold.code, hold.traceback, len(model.requests)) == ("model", code, "", 1)
    assert remedy in hold.message
    assert run.resume().status == "finished"


def test_a_request_that_is_refused_in_every_format_holds_the_run_with_the_reason(model):
    model.script(Failure(400, "temperature is too high"))
    hold = only_hold(play(model.uri()))
    assert (hold.code, len(model.requests)) == ("bad_request", 3)
    assert "temperature is too high" in hold.message


def test_a_missing_ollama_model_says_how_to_pull_it(ollama):
    ollama.script(Failure(404))
    assert "`ollama pull qwen3:8b`" in only_hold(play(ollama.uri("qwen3:8b"))).message


def test_an_ollama_that_never_answered_holds_the_run_and_one_that_did_is_waited_for(ollama):
    uri = ollama.uri(api_base=f"http://localhost:{ollama.port}")  # Another test may have had the port.
    ollama.close()
    run = play(uri)
    assert only_hold(run).code == "ollama_not_running"
    assert "ollama serve" in only_hold(run).message
    ollama.start()
    assert run.resume().status == "finished"
    ollama.close()
    assert isinstance(error_of(uri), NetworkFailure)


def test_a_server_that_refuses_connections_is_tried_until_the_outage_is_too_long(openai):
    openai.close()
    run = play(openai.uri(), limits=Limits(outage_s=0.5))
    assert (only_hold(run).kind, only_hold(run).code) == ("model", "unreachable")
    assert len(run.trace(only_hold(run).request_id).attempts) > 1


def test_an_outage_ends_in_a_hold_and_never_in_a_pass(model):
    calm = play(model.uri(), agents=2)
    model.script(Failure(503))
    run = play(model.uri(), agents=2, limits=Limits(outage_s=0.5))
    assert (only_hold(run).kind, only_hold(run).code, run.decisions) == ("model", "server_error", 0)
    model.script(decision())
    assert run.resume().digest == calm.digest


@pytest.mark.parametrize(("given", "seconds"), [("7", 7), ("1.5", 1.5), ("-3", 0), ("inf", 0), ("soon", 0)])
def test_retry_after_is_read_in_seconds(model, given, seconds):
    model.script(Failure(429, headers={"Retry-After": given}))
    assert error_of(model.uri()).retry_after_s == seconds


def test_retry_after_is_read_as_a_date(model):
    model.script(Failure(503, headers={"Retry-After": formatdate(time.time() + 86_400, usegmt=True)}))
    assert error_of(model.uri()).retry_after_s == pytest.approx(86_400, rel=0.01)


def test_a_retry_after_beyond_the_outage_holds_the_run_without_asking_again(model):
    model.script(Failure(429, headers={"Retry-After": "3600"}))
    assert (only_hold(play(model.uri())).code, len(model.requests)) == ("rate_limited", 1)


@pytest.mark.parametrize("status", [429, 529])
def test_fewer_calls_are_made_at_once_when_the_server_has_too_many(openai, status):
    """The server takes a wave of eight and refuses it whole. The window halves, and widens with each reply."""
    wave = threading.Barrier(8, timeout=60)

    def refuse(request):
        wave.wait()
        return Failure(status)

    def count(request):
        in_flight.append(openai.in_flight)
        with suppress(threading.BrokenBarrierError):
            wave.wait(timeout=1)  # Lets all that will come at once come.
        return decision()

    in_flight = []
    openai.script(*[refuse] * 8, count)
    assert play(openai.uri(), agents=8).status == "finished"
    assert max(in_flight) <= 6


@pytest.mark.parametrize("status", [400, 401, 403, 404, 429, 500])
def test_an_echoed_key_is_in_no_error_nor_its_causes(model, monkeypatch, capfd, status):
    monkeypatch.setenv(model.key_variable, key := "plain0words0with0no0prefix")
    model.script(lambda request: Failure(status, f"{'.' * 380} {request.key} is wrong"))
    error = error_of(model.uri())
    assert model.requests[0].key == key
    assert (error.__cause__, error.__context__) == (None, None)
    assert key[:8] not in "".join(traceback.format_exception(error))
    assert capfd.readouterr() == ("", "")
