"""The spec of a fork: its parent's, with what the user wants otherwise."""

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from bus.header import Header
from contracts.errors import InvalidInput, alternatives
from contracts.pinned import PinnedSpec
from contracts.spec import Agent, Limits, RunSpec
from hortus import naming, pinning
from workers.code import Loader, world_of


def forked_spec(
    parent: Header,
    spec: PinnedSpec,
    load: Loader,
    *,
    at_tick: int,
    policy_uri: Any = None,
    seed: int | None = None,
    max_ticks: int | UnsetType | None = UNSET,
    world: Mapping[str, Any] | None = None,
) -> PinnedSpec:
    if parent.driver:
        raise InvalidInput(
            "cannot_fork", f"{parent.name} is a {parent.driver}. Only a run of agents can be forked."
        )
    if not (isinstance(at_tick, int) and 0 <= at_tick <= parent.ticks):
        raise InvalidInput(
            "unknown_tick", f"{parent.name} has played {parent.ticks} ticks. Fork at 0 to that."
        )
    # One stand-in agent takes the new values through the same checks as those of any run.
    stand_in = RunSpec(
        agents=[Agent("any", policy="fake://" if policy_uri is None else policy_uri)],
        seed=spec.seed if seed is None else seed,
        max_ticks=spec.max_ticks if max_ticks is UNSET else max_ticks,
    )
    new = pinning.pin(stand_in, Limits()).spec
    if new.max_ticks is not None and new.max_ticks < at_tick:
        raise InvalidInput(
            "invalid_spec", f"max_ticks counts the {at_tick} ticks that are kept, so it cannot be less."
        )
    spec = replace(spec, seed=new.seed, max_ticks=new.max_ticks)
    if policy_uri is not None:
        spec = replace(
            spec,
            policies=new.policies,
            profiles=tuple(replace(profile, policy=0) for profile in spec.profiles),
            sources=spec.sources | new.sources,
            import_path=tuple(dict.fromkeys((*spec.import_path, *new.import_path))),
        )
    return _with_world(spec, load, world) if world else spec


def _with_world(spec: PinnedSpec, load: Loader, fields: Mapping[str, Any]) -> PinnedSpec:
    with pinning.users_mistakes("The world cannot be changed."):
        current = world_of(spec, load)
        known = getattr(current, "__struct_fields__", ())
        for field in fields.keys() - set(known):
            raise InvalidInput("unknown_key", f"The world has no field {field}. {alternatives(field, known)}")
        config = naming.code_of(naming.rebuilt(replace(current, **fields)), portable=False).config
    assert spec.world is not None
    return replace(spec, world=replace(spec.world, config=config))
