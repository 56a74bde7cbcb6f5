"""Running the Lua scripts, many in one round trip. The server then syncs its file once for them all."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from hashlib import sha1
from importlib.resources import files
from typing import Any

import hiredis
import redis
from redis.exceptions import AskError, NoScriptError

from bus import keys
from contracts.records import Close, Observed, Wake
from contracts.routes import QUEUE_OF, ROUTES
from contracts.status import CHANGES, ENDED

Argument = bytes | str | int | float
# The uid of the run on whose keys a script works, or None for the list of members; and the arguments.
Invocation = tuple[str | None, Sequence[Argument]]

# The socket's timeout is for each slice, so a slow link only has to keep moving.
_SLICE_BYTES = 1 << 16
# A large command may still be on its way when its last slice has left, and it takes longer to run.
_SLOWEST_BYTES_PER_S = 250_000

_pack: Callable[[Any], bytes] = hiredis.pack_command  # Its own annotation allows commands of one word only.


def run_script(name: str, invocations: Sequence[Invocation], client: Any) -> list[Any]:
    """The replies of `lua/NAME.lua`. After an error, any of the invocations may have taken effect."""
    sha, source = _script(name, for_run=invocations[0][0] is not None)
    commands = [(*_keys(uid), *arguments) for uid, arguments in invocations]
    if isinstance(client, redis.RedisCluster):
        return [_on_its_node(client, sha, source, command) for command in commands]
    return _on_server(client, sha, source, commands)


def _on_server(client: Any, sha: str, source: str, commands: Sequence[Sequence[Argument]]) -> list[Any]:
    replies = _exchange(client, [("EVALSHA", sha, *command) for command in commands])
    for place, reply in enumerate(replies):
        if isinstance(reply, NoScriptError):
            replies[place] = reply = _exchange(client, [("EVAL", source, *commands[place])])[0]
        if isinstance(reply, redis.ResponseError):
            raise reply
    return replies


def _on_its_node(cluster: Any, sha: str, source: str, command: Sequence[Argument]) -> Any:
    with suppress(AskError):  # The slot has moved or is moving, and the cluster's own client can follow it.
        node = cluster.get_redis_connection(cluster.get_node_from_key(command[1]))
        return _on_server(node, sha, source, [command])[0]
    try:
        return cluster.evalsha(sha, *command)
    except NoScriptError:
        return cluster.eval(source, *command)


def _exchange(client: Any, commands: Sequence[tuple[Argument, ...]]) -> list[Any]:
    """Send on the bare connection, which takes a third of the time of the client's own pipeline."""
    packed = b"".join(map(_pack, commands))
    if client.connection:
        with client.single_connection_lock:
            return _replies(client.connection, packed, len(commands))
    connection = client.connection_pool.get_connection()
    try:
        return _replies(connection, packed, len(commands))
    finally:
        client.connection_pool.release(connection)


def _replies(connection: Any, packed: bytes, count: int) -> list[Any]:
    replies: list[Any] = []
    try:
        slices = [packed[first : first + _SLICE_BYTES] for first in range(0, len(packed), _SLICE_BYTES)]
        connection.send_packed_command(slices, check_health=False)
        for _ in range(count):
            try:
                if len(slices) > 1:
                    connection.can_read(len(packed) / _SLOWEST_BYTES_PER_S)
                replies.append(connection.read_response())
            except redis.ResponseError as error:
                replies.append(error)
    except BaseException:
        connection.disconnect()  # Or its unread replies would answer the next command.
        raise
    return replies


@cache
def _script(name: str, *, for_run: bool) -> tuple[str, str]:
    parts = ("prelude", name) if for_run else (name,)
    source = "".join((files("bus") / "lua" / f"{part}.lua").read_text(encoding="utf-8") for part in parts)
    source = _shared_tables() + source if for_run else source
    return sha1(source.encode(), usedforsecurity=False).hexdigest(), source


def _shared_tables() -> str:
    """Python's tables of keys, routes and statuses as Lua, so that each is written only once."""

    def table(fields: Mapping[Any, str]) -> str:
        return "{" + ", ".join(f'["{name}"] = {value}' for name, value in fields.items()) + "}"

    changes = {f"{change} {was}": f'"{to}"' for change, (before, to) in CHANGES.items() for was in before}
    values = {
        ", ".join(keys.RunKeys._fields): "unpack(KEYS)",
        "queues": table({queue: queue for queue in ROUTES}),
        "roles": table({queue: f'"{route.role}"' for queue, route in ROUTES.items()}),
        "wake_queue, turn_queue, world_queue": ", ".join(
            f'"{QUEUE_OF[it]}"' for it in (Wake, Observed, Close)
        ),
        "status_after": table(changes),
        "ended": table(dict.fromkeys(ENDED, "true")),
    }
    return "".join(f"local {names} = {value}\n" for names, value in values.items())


@lru_cache(maxsize=1024)
def _keys(uid: str | None) -> tuple[Argument, ...]:
    names = (keys.MEMBERS,) if uid is None else keys.of(uid)
    return len(names), *(name.encode() for name in names)
