"""The registrar's handler: it carries out `inspect` and `register`."""

import asyncio
from functools import partial

import msgspec

from bus import foundry
from bus.commit_plan import Commit
from bus.connection.store import Store
from contracts.errors import InvalidInput, Rejected
from contracts.evaluators import Inspect, Register
from contracts.messages import ToolCall
from contracts.records import Called, Returned
from contracts.schemas import checked_arguments
from workers.loop.task import Task
from workers.redaction import stored_text
from workers.registrar.inspection import inspect
from workers.registrar.registration import register
from workers.usercode.subprocesses.parent import START_TIMEOUT_S


async def answer(task: Task[Called]) -> Commit:
    called = task.message
    returned = partial(Returned, turn=called.turn, call=called.call)
    try:
        value = await asyncio.to_thread(_execute, task.run.store, called.call)
    except (InvalidInput, Rejected) as error:
        return Commit([returned(status="failed", code=error.code, detail=stored_text(str(error)))])
    return Commit([returned(status="ok", value=msgspec.to_builtins(value))])


def timeout_s(task: Task[Called]) -> float:
    """Returns a timeout longer than the child processes' own. A file may be imported twice, and then probed."""
    asked = task.message.call.arguments.get("timeout_s")
    return 5 * START_TIMEOUT_S + (2 * asked if isinstance(asked, int | float) else 0)


def _execute(store: Store, call: ToolCall) -> object:
    if call.action == "inspect":
        asked = checked_arguments(call.arguments, msgspec.json.Decoder(Inspect))
        return inspect(asked, foundry.read(store).current())
    if call.action == "register":
        confirmed = checked_arguments(call.arguments, msgspec.json.Decoder(Register))
        return register(store, call.request_id, confirmed)
    raise Rejected("not_permitted", "The registrar has no such action.")
