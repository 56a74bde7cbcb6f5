"""The executor's handler for outside tools. What it does next follows from the call's recorded attempts alone.

A `once` tool runs only after this worker has recorded its intent to run it. A worker that finds another's
intent and no result cannot know whether the tool ran, so it holds the call as in doubt. Each intent also
leaves a hold in the store, which the end of the run brings out if the call has no result by then.
"""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import takewhile
from typing import Any, Literal

import msgspec

from bus.commit_plan import Commit
from contracts.encoding import in_own_order, storable
from contracts.errors import (
    CutOff,
    HortusError,
    InternalBug,
    InvalidInput,
    ModelTimeout,
    Rejected,
    Unreachable,
)
from contracts.holds import Hold, HoldKind, call_hold_id
from contracts.records import APPROVED, RETRY, STARTED, Attempted, Called, Returned, next_number
from contracts.status import ENDED
from contracts.tools import FunctionTool, Terms, ToolContext, as_tool
from workers.loop.task import Task
from workers.redaction import stored_text, without_secrets
from workers.usercode.serial import in_a_thread, serial_thread
from workers.usercode.stored_code import imports_of

MOST_TRIES = 3
_MARGIN_S = 5

_TIMED_OUT, _CUT_OFF, _UNREACHABLE = "tool_timeout", "tool_cut_off", "tool_unreachable"
_CAUSES: dict[str | None, tuple[type[HortusError], str]] = {
    _TIMED_OUT: (ModelTimeout, "timed out"),
    _CUT_OFF: (CutOff, "lost its connection"),
}


async def call_tool(task: Task[Called]) -> Commit:
    run, call = task.run, task.message.call
    try:
        if call.action not in run.spec.profile(call.actor_id).tools or call.action not in run.spec.outside:
            raise Rejected("not_permitted", "You have no such action.")
        pinned = run.spec.outside[call.action]
        context = ToolContext(call.request_id, run.header.name, call.actor_id)
        tool = as_tool(loaded := run.loaded(pinned.code), pinned.terms)
        if isinstance(tool, FunctionTool) and not tool.has_signature:
            with imports_of(loaded):
                tool.read_signature()
        function = tool.prepare(call.arguments, context)
    except Rejected as rejection:
        return Commit([_returned(task, "rejected", rejection.code, rejection.message)])
    if (first := _what_comes_first(task, pinned.terms)) is not None:
        return first
    try:
        started = None if pinned.terms.parallel else await _wait_for_turn(task, function, pinned.terms)
        async with asyncio.timeout(pinned.terms.timeout):
            return Commit([await _result(task, function, started)])
    except TimeoutError:
        detail = f"{call.action} gave no result in {pinned.terms.timeout:g} s."
        return Commit([task.attempt(ModelTimeout.error_class, _TIMED_OUT, detail)])
    except CutOff as error:
        return Commit([task.attempt(error.error_class, _CUT_OFF, str(error))])
    except Unreachable as error:  # The loop backs off, and holds the run after `outage_s`.
        raise Unreachable(_UNREACHABLE, str(error)) from None


def timeout_s(task: Task[Called]) -> float:
    """A little more than the tool's own timeout, which `call_tool` enforces. This one catches blocking code."""
    pinned = task.run.spec.outside.get(task.message.call.action)
    return _MARGIN_S + (pinned.terms.timeout if pinned else 0)


def _what_comes_first(task: Task[Called], terms: Terms) -> Commit | None:
    """The hold or the intent that must be on record before the tool may run."""
    name, attempts = task.message.call.action, task.attempts
    if terms.approval and not any(attempt.verdict == APPROVED for attempt in attempts):
        message = f"{name} waits for a person's approval."
        return _held(task, "approval", Rejected("needs_approval", message))
    latest = list(takewhile(_counts, reversed(attempts)))
    failures = [attempt.code for attempt in latest if attempt.code in _CAUSES]
    fault, cause = _CAUSES[failures[0]] if failures else (InternalBug, "lost its worker")
    if latest and (latest[0].verdict, latest[0].token) == (STARTED, task.token):
        return None
    if any(attempt.verdict == STARTED for attempt in latest):
        message = f"{name} {cause} in mid-call, and may have taken effect."
        return _held(task, "in_doubt", fault("in_doubt", message))
    if terms.effect == "once":
        message = f"{name} had not returned when the run ended, and may have taken effect."
        return _intent(task, if_the_run_ends=fault("in_doubt", message))
    if len(failures) >= MOST_TRIES:
        message = f"{name} {cause} on the last of {MOST_TRIES} tries."
        return _held(task, "dead_letter", fault(str(failures[0]), message))
    return None


def _counts(attempt: Attempted) -> bool:
    """Attempts before a person's retry do not count, nor do those before a call that was never sent."""
    return attempt.verdict != RETRY and attempt.code != _UNREACHABLE


def _intent(task: Task[Called], *, if_the_run_ends: HortusError) -> Commit:
    intent = task.attempt(STARTED, None)
    hold = _hold(task, "in_doubt", if_the_run_ends, next_attempt=intent.number + 1)
    return Commit([intent], intents={intent.key: hold})


def _held(task: Task[Called], kind: HoldKind, error: HortusError) -> Commit:
    return Commit(holds=[_hold(task, kind, error, next_attempt=next_number(task.attempts))])


def _hold(task: Task[Called], kind: HoldKind, error: HortusError, *, next_attempt: int) -> Hold:
    call = task.message.call
    return Hold(
        id=call_hold_id(call.request_id, next_attempt),
        kind=kind,
        error_class=error.error_class,
        code=error.code,
        message=error.message,
        stops_run=False,
        request_id=call.request_id,
        tool=call.action,
        arguments=call.arguments,
    )


async def _wait_for_turn(task: Task[Called], function: Callable[[], Any], terms: Terms) -> Future[Any]:
    """Queue the call on the run's serial thread. Its own time begins only when the calls before it have ended."""
    thread = serial_thread(task.run.spec, task.run.uid)
    loop, began = asyncio.get_running_loop(), asyncio.Event()
    patience_s = max(each.terms.timeout for each in task.run.spec.outside.values() if not each.terms.parallel)

    def job() -> Any:
        loop.call_soon_threadsafe(began.set)
        if task.run.header.status in ENDED:
            raise Unreachable(_UNREACHABLE, "The run ended before this call's turn came.")
        return function()

    outcome = thread.submit(job)
    try:
        while not began.is_set():
            jobs_done = thread.jobs_done
            task.allow(patience_s + _MARGIN_S)
            with suppress(TimeoutError):
                await asyncio.wait_for(began.wait(), patience_s + 1)
            if not began.is_set() and thread.jobs_done == jobs_done and outcome.cancel():
                raise Unreachable(
                    _UNREACHABLE, "An earlier call of a tool with parallel=False has not returned."
                )
    finally:
        outcome.cancel()  # This does nothing to a call that has begun.
    task.allow(terms.timeout + _MARGIN_S)
    return outcome


async def _result(task: Task[Called], function: Callable[[], Any], started: Future[Any] | None) -> Returned:
    try:
        if started is None and inspect.iscoroutinefunction(function):
            value = function()
        else:
            value = await _outcome(task, started or in_a_thread(function))
        return _succeeded(task, await value if inspect.isawaitable(value) else value)
    except (CutOff, Unreachable):
        raise
    except (Exception, SystemExit) as error:
        return _raised(task, error)


async def _outcome(task: Task[Called], outcome: Future[Any]) -> Any:
    """A thread cannot be stopped, so a result that comes after the timeout still counts."""

    def deliver(_: object) -> None:
        error = outcome.exception()
        if not isinstance(error, CutOff | Unreachable):
            task.deliver_late(_raised(task, error) if error else _succeeded(task, outcome.result()))

    try:
        return await asyncio.wrap_future(outcome)
    except asyncio.CancelledError:
        outcome.add_done_callback(deliver)
        raise


def _succeeded(task: Task[Called], value: object) -> Returned:
    try:
        stored = storable(value, f"The result of {task.message.call.action}", canonical=True)
    except InvalidInput as error:
        return _returned(task, "failed", "unstorable_result", f"The call was made. {error}")
    plain = in_own_order(value, stored) if task.run.spec.keeps_order else msgspec.json.decode(stored)
    return _returned(task, "ok", value=without_secrets(plain))


def _raised(task: Task[Called], error: BaseException) -> Returned:
    if isinstance(error, Rejected):
        return _returned(task, "rejected", str(error.code), str(error.message))
    if isinstance(error, HortusError):
        return _returned(task, "failed", str(error.code), str(error))
    # With no file or line, which would make the digest depend on where the code is kept.
    return _returned(task, "failed", "tool_raised", f"{type(error).__name__}: {error}")


def _returned(
    task: Task[Called],
    status: Literal["ok", "rejected", "failed"],
    code: str | None = None,
    detail: str = "",
    value: Any = None,
) -> Returned:
    called = task.message
    return Returned(
        turn=called.turn,
        call=called.call,
        status=status,
        code=code,
        detail=stored_text(detail),
        value=value,
        kept=called.kept,
    )
