"""What a timeout leads to under each effect, and how a call in doubt is settled."""

import asyncio
import threading

import pytest

import hortus
from bus import keys
from contracts.records import attempt_key
from tests.support.waiting import DEADLINE_S, wait_until
from tests.workers.executor.kit import agent, attempts, call, play, play_one, result, results


def hanging(effect, *, times):
    """A tool that hangs on its first calls, and the request_id of each call."""
    calls = []

    @hortus.tool(effect=effect, timeout=0.05)
    async def fetch(context: hortus.ToolContext):
        calls.append(context.request_id)
        if len(calls) <= times:
            await asyncio.Event().wait()
        return "fetched"

    return fetch, calls


@pytest.mark.parametrize("effect", ["pure", "idempotent"])
def test_a_repeatable_tool_runs_again_with_the_same_request_id(effect):
    tool, calls = hanging(effect, times=2)
    run = play_one(tool)
    assert calls == [result(run).request_id] * 3
    assert attempts(run, calls[0]) == ["tool_timeout", "tool_timeout", "ok"]


def test_its_tries_are_bounded_until_a_person_grants_more():
    tool, calls = hanging("pure", times=4)
    run = play_one(tool).resume()
    (hold,) = run.waiting
    assert (run.status, hold.kind, hold.code, len(calls)) == ("paused", "dead_letter", "tool_timeout", 3)
    run.resolve(hold.id, "retry")
    assert result(run.resume()).value == "fetched"


@pytest.mark.parametrize(
    ("answer", "status", "value", "runs"),
    [
        (("done",), "ok", None, 1),
        (("done", {"id": 7}), "ok", {"id": 7}, 1),
        (("failed",), "failed", None, 1),
        (("retry",), "ok", "fetched", 2),
    ],
)
def test_a_once_tool_is_in_doubt_until_a_person_settles_it(answer, status, value, runs):
    tool, calls = hanging("once", times=1)
    run = play_one(tool).resume()
    (hold,) = run.waiting
    assert (run.pause_reason, hold.kind, hold.tool, len(calls)) == ("in_doubt", "in_doubt", "fetch", 1)
    assert hold.error_class == "model_timeout"
    run.resolve(hold.id, *answer)
    run.resolve(hold.id, *answer)
    seen = result(run.resume())
    assert (seen.status, seen.value, len(calls), run.waiting) == (status, value, runs, [])


def test_a_hold_takes_its_answer_although_a_rollback_forgot_the_intent():
    run = play_one(hanging("once", times=1)[0])
    (hold,) = run.waiting
    run._handle.store.client.hdel(keys.of(run.uid).records, attempt_key("tools", 1, hold.request_id))
    run.resolve(hold.id, "done", "found")
    assert result(run.resume()).value == "found"


def test_one_retry_buys_one_try_however_often_it_is_said():
    tool, calls = hanging("once", times=2)
    run = play_one(tool)
    (first,) = run.waiting
    run.resolve(first.id, "retry")
    run.resume().resolve(first.id, "retry")
    (second,) = run.resume().waiting
    assert (second.id != first.id, len(calls)) == (True, 2)


@pytest.mark.parametrize("person_is_first", [False, True])
def test_of_a_late_result_and_a_persons_answer_the_first_counts(person_is_first):
    may_return, runs, threads = threading.Event(), [], []

    @hortus.tool(timeout=0.05, approval=True)
    def pay():
        threads.append(threading.current_thread())
        may_return.wait(DEADLINE_S)
        return "late"

    @hortus.tool(approval=True)
    def be_the_person():
        """While this is in flight the worker stays, as a standing one does."""
        (run,) = runs
        (hold,) = wait_until(lambda: [hold for hold in run.waiting if hold.kind == "in_doubt"])
        if person_is_first:
            run.resolve(hold.id, "done", "by hand")
        may_return.set()
        threads[0].join()
        wait_until(lambda: not run.waiting)
        if not person_is_first:
            with pytest.raises(hortus.InvalidInput, match="has a result already"):
                run.resolve(hold.id, "failed")

    runs.append(
        run := play(agent("ann", [pay], call("pay")), agent("bo", [be_the_person], call("be_the_person")))
    )
    for hold in run.waiting:
        run.approve(hold.id)
    seen = results(run.resume())
    assert seen["bo"].status == "ok", seen["bo"].detail
    assert (seen["ann"].value, len(threads)) == ("by hand" if person_is_first else "late", 1)


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_slow_tools_run_side_by_side(mode):
    """None returns until all have begun, and there are more than a thread pool would take."""
    everyone = threading.Barrier(50, timeout=DEADLINE_S / 2)

    def meet():
        return everyone.wait()

    run = play(*(agent(f"a{number}", [meet], call("meet")) for number in range(50)), mode=mode)
    assert {seen.status for seen in results(run).values()} == {"ok"}
