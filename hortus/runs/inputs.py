"""Sending input from outside to a run: a person's message, or an action that uses no agent's turn."""

import secrets

import msgspec

from bus import inputs
from bus.storage import catalogue
from contracts import ids
from contracts.encoding import storable
from contracts.errors import InvalidInput, alternatives
from contracts.records import Input
from contracts.world import Action, action_name
from hortus.runs.handle import Handle
from workers.engine.builtin_actions import SendMessage


def send_message(run: Handle, agent: str, text: str, *, key: str | None = None) -> str:
    _require_actor(run, agent, ids.EVERYONE)
    return inject_action(run, SendMessage(to=agent, text=text), key=key)


def inject_action(run: Handle, action: Action, *, actor_id: str = ids.OUTSIDE, key: str | None = None) -> str:
    """Returns the request_id."""
    _require_actor(run, actor_id, ids.OUTSIDE)
    spec = run.spec()
    name, known = action_name(type(action)), spec.schemas.keys() - spec.outside.keys()
    if not isinstance(action, Action) or name not in known:
        raise InvalidInput(
            "unknown_action", f"{action!r:.60} is no action of this world. {alternatives(name, known)}"
        )
    data = storable(action, type(action).__name__)
    try:
        msgspec.json.decode(data, type=type(action))
    except msgspec.ValidationError as error:
        raise InvalidInput("invalid_arguments", f"This {name} is not valid: {error}.") from None
    if key is not None:
        catalogue.require_valid_name(key)
    key = secrets.token_hex(16) if key is None else key
    given = Input(actor_id=actor_id, action=name, arguments=msgspec.json.decode(data))
    return inputs.record(run.store, run.uid, key, given)


def _require_actor(run: Handle, actor_id: str, special: str) -> None:
    agents = run.spec().agents
    if kind := run.header().driver:
        raise InvalidInput("no_agents", f"{run.name} is a {kind}, and takes no input.")
    if actor_id != special and actor_id not in agents:
        raise InvalidInput(
            "unknown_agent", f"{run.name} has no agent {actor_id}. {alternatives(str(actor_id), agents)}"
        )
