"""Limits, in one process. `test_workers.py` has them across workers and restarts."""

import pytest

from bus import runs
from bus.queue.consumer import Consumer
from bus.resume import resume_in_pool
from bus.storage import headers
from hortus import Limits
from hortus.spec.pin import pin
from hortus.testing.backend import fake_store
from tests.support.scripted_model import decision
from tests.workers.model.providers.playing import CALL_TOKENS, CALL_USD, PRICES, garden, only_hold, play

pytestmark = pytest.mark.filterwarnings("ignore:The run is paused")


@pytest.mark.parametrize(
    ("limits", "code"),
    [
        (Limits(usd=2.5 * CALL_USD, concurrency=1), "usd_spent"),
        (Limits(tokens=3 * CALL_TOKENS, concurrency=1), "tokens_spent"),
    ],
)
def test_a_spent_budget_holds_the_run_and_a_larger_one_goes_on(model, limits, code):
    run = play(model.uri(**PRICES), agents=4, ticks=2, limits=limits)
    assert (only_hold(run).kind, only_hold(run).code, len(model.requests)) == ("budget", code, 3)
    assert (only_hold(run.resume()).code, len(model.requests)) == (code, 3)
    assert run.resume(limits=Limits(usd=100)).status == "finished"
    assert (len(model.requests), run.cost_usd) == (8, pytest.approx(8 * CALL_USD))


def test_spending_passes_a_cap_by_no_more_than_the_calls_in_flight(openai):
    run = play(openai.uri(**PRICES), agents=20, limits=Limits(usd=1, concurrency=3))
    assert 1 <= run.cost_usd < 1 + 3 * CALL_USD
    assert run.cost_usd == pytest.approx(len(openai.requests) * CALL_USD)


def test_a_repair_is_not_bought_once_the_budget_is_spent_and_goes_on_from_its_attempts(model):
    model.script("no", decision())
    run = play(model.uri(), limits=Limits(tokens=CALL_TOKENS))
    assert (only_hold(run).code, len(model.requests)) == ("tokens_spent", 1)
    assert run.resume(limits=Limits()).status == "finished"
    assert model.requests[1].chat[2]["content"] == "no"


def test_a_cap_of_nothing_buys_nothing(openai):
    assert only_hold(play(openai.uri(**PRICES), limits=Limits(usd=0))).kind == "budget"
    assert openai.requests == []


def test_a_resumed_run_does_not_get_a_call_ahead_of_its_rate():
    store = fake_store()
    limits = Limits(rate_per_minute=1 / 60)
    uid = runs.create(store, "demo", pin(garden("fake://"), limits).spec, limits).uid
    worker = Consumer(store, "worker", "pool")
    assert worker.book_slot(uid, interval_s=3600) == 0
    assert worker.book_slot(uid, interval_s=3600) > 3000  # Booked, and then dropped by the pause.
    runs.stop(store, uid, "paused", "requested")
    resume_in_pool(store, headers.require(store, uid), "pool")
    assert 3000 < worker.book_slot(uid, interval_s=3600) <= 3600
