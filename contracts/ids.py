"""Ids. Each is derived from its run's uid, so repeated work gets the same id, and any id leads to its run."""

import secrets

WORLD = "world"
OUTSIDE = "outside"
EVERYONE = "all"
RESERVED_ACTORS = (WORLD, OUTSIDE, EVERYONE)


def new_uid() -> str:
    return secrets.token_hex(6)


def uid_of(any_id: str) -> str:
    return any_id.partition("-")[0]


def turn_id(uid: str, *, seat: int, turn: int) -> str:
    """An agent is identified by its index in the spec, which keeps users' text out of keys and commands."""
    return f"{uid}-{seat}-{turn}"


def step_id(turn: str, key: str) -> str:
    return f"{turn}.{key}"


def is_step(request_id: str) -> bool:
    return turn_of(request_id) != request_id


def turn_of(request_id: str) -> str:
    """The turn that a step belongs to. Any other id is returned as it is, such as a driver's, which may have dots."""
    turn = request_id.partition(".")[0]
    return turn if turn.count("-") == 2 else request_id


def input_id(uid: str, number: int) -> str:
    return f"{uid}-input-{number}"


def tick_id(uid: str, tick: int) -> str:
    return f"{uid}-tick-{tick}"


def event_id(uid: str, length: int) -> str:
    """The id of the event that brought the log to `length`."""
    return f"{uid}-e{length}"


def length_at(event: str) -> int | None:
    """The inverse of `event_id`, or None for any other text."""
    number = event.partition("-e")[2]
    return int(number) if number.isdecimal() and len(number) < 19 else None
