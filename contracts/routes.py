"""Where each message goes, and which role serves each queue. The Lua scripts get their tables from here."""

from typing import Literal, NamedTuple

from contracts import ids
from contracts.records import (
    Called,
    Close,
    Continue,
    Decided,
    Envelope,
    Observed,
    Queue,
    Record,
    Returned,
    Wake,
)


class Route(NamedTuple):
    """The role that serves a queue, and the messages that belong on it.

    result: set if each message is a task, which may take long. It is the record that completes the task.
    """

    role: str
    takes: tuple[type[Envelope], ...]
    result: type[Record] | None = None


ROUTES: dict[Queue, Route] = {
    "agent": Route("agent", (Wake, Continue, Decided)),
    "model": Route("model", (Observed,), result=Decided),
    "executor": Route("executor", (Called, Returned, Close)),
    "tools": Route("executor", (Called,), result=Returned),
    "registrar": Route("registrar", (Called,), result=Returned),
}
TASK_RESULTS = {queue: route.result for queue, route in ROUTES.items() if route.result}
WORLD_ROLES = ("agent", "model", "executor")

# A message goes to the first queue that takes it. Those that none takes are only recorded.
QUEUE_OF = {message: queue for queue, route in reversed(ROUTES.items()) for message in route.takes}
_OUTSIDE_CALLS: dict[str, Queue] = {"outside": "tools", "registrar": "registrar"}


def destination(message: Envelope) -> Queue | Literal["gather", "turn"] | None:
    """In lockstep, calls for the world are gathered in the store until the tick's whole roster has answered.

    The result of a tool step goes to its turn, which reads it from the evidence.
    """
    if type(message) is Returned and ids.is_step(message.turn.request_id):
        return "turn"
    if type(message) is Called and message.route in _OUTSIDE_CALLS:
        return _OUTSIDE_CALLS[message.route]
    if (type(message) is Called or type(message) is Returned) and message.turn.roster:
        return "gather"
    return QUEUE_OF.get(type(message))
