"""Telling the hook `World.available` from a helper that had that name before Hortus gave it a meaning."""

import inspect
import re
import warnings
from types import FunctionType

from contracts.annotations import annotations_of, signature_of
from workers.engine.projection import Projection
from workers.usercode.statements import nested

_AN_AGENT = re.compile("actor|agent|player|who|name|id$")


def has_available_hook(beginning: Projection) -> bool:
    """Where a method looks like the hook and is not taken for it, this warns."""
    rules, world = beginning.rules, beginning.world
    method = getattr(type(world), "available", None)
    if not (rules.overrides("available") and inspect.isfunction(method)):
        return False
    parameters = list(signature_of(world.available).parameters)
    if len(parameters) != 2:
        return False
    if re.search(r"type\[.*Action", str(annotations_of(method).get("return")), re.IGNORECASE):
        return True
    given: object = ()
    for actor_id in beginning.agents:
        try:
            given = world.available(beginning.state, actor_id)
        except Exception as error:
            given = error
        if names := rules.action_names(given):
            return True
        if names is None:
            break
    is_empty, is_helper = names is not None, _is_called_by_its_world(type(world))
    if is_empty and not is_helper and _mentions_actions(method, beginning):
        return True
    if _AN_AGENT.search(parameters[1]) and (is_empty or not is_helper):
        warnings.warn(
            f"{rules.place('available')} gave {given!r:.80} for the first state, and not action classes. So it "
            "does not limit which actions are offered. If it is meant to, annotate it with "
            "`-> list[type[hortus.Action]]`. If not, give it another name.",
            stacklevel=1,
        )
    return False


def _is_called_by_its_world(world: type) -> bool:
    methods = (each for name, each in inspect.getmembers(world, inspect.isfunction) if name != "available")
    return any("available" in _names_in(method) for method in methods)


def _mentions_actions(method: FunctionType, beginning: Projection) -> bool:
    """Directly, or through a table that it reads."""
    world, names = beginning.world, _names_in(method)
    values = [method.__globals__.get(name, getattr(type(world), name, None)) for name in names]
    return any(repr(action) in repr(values) for action in world.actions)


def _names_in(function: FunctionType) -> set[str]:
    return {name for code in nested(function.__code__) for name in code.co_names}
