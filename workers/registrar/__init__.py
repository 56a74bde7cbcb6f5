"""The registrar: it inspects users' files, and is the only writer of the Foundry's log."""

import asyncio
from functools import partial

import msgspec

from bus import foundry
from bus.plan import Commit
from bus.store import Store
from contracts.envelopes import Called, Returned
from contracts.errors import InvalidInput, Rejected
from contracts.evaluators import Inspect, Register
from contracts.messages import ToolCall
from contracts.schemas import checked_arguments
from workers.children.runner import START_TIMEOUT_S
from workers.loop.duties import Errand
from workers.redaction import stored_text
from workers.registrar.inspecting import inspect
from workers.registrar.recording import register


async def answer(errand: Errand[Called]) -> Commit:
    called = errand.message
    returned = partial(Returned, turn=called.turn, call=called.call)
    try:
        value = await asyncio.to_thread(_carry_out, errand.run.store, called.call)
    except (InvalidInput, Rejected) as error:
        return Commit([returned(status="failed", code=error.code, detail=stored_text(str(error)))])
    return Commit([returned(status="ok", value=msgspec.to_builtins(value))])


def timeout_s(errand: Errand[Called]) -> float:
    """Past the children's own deadlines: a file may be imported twice at full length, and then probed."""
    asked = errand.message.call.arguments.get("timeout_s")
    return 5 * START_TIMEOUT_S + (2 * asked if isinstance(asked, int | float) else 0)


def _carry_out(store: Store, call: ToolCall) -> object:
    if call.action == "inspect":
        asked = checked_arguments(call.arguments, msgspec.json.Decoder(Inspect))
        return inspect(asked, foundry.read(store).current())
    if call.action == "register":
        return register(
            store, call.request_id, checked_arguments(call.arguments, msgspec.json.Decoder(Register))
        )
    raise Rejected("not_permitted", "The registrar has no such action.")
