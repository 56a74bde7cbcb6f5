"""A fork: its parent's first ticks and its spec, with what the user wants otherwise."""

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from bus import runs
from bus.header import Header
from contracts.errors import InvalidInput, alternatives
from contracts.pinned import PinnedSpec
from contracts.spec import Agent, Limits, RunSpec
from hortus import naming, pinning
from hortus.checking import checked_limits, users_mistakes
from hortus.handle import Handle, made_up_name
from workers import forking
from workers.code import Loader, world_of
from workers.engine.projection import Projection
from workers.loop.deadline import deadline
from workers.projecting import rules_of


def branch(
    parent: Handle, at_tick: int, *, name: str | None, limits: Limits | None, **changes: Any
) -> Handle:
    """The fork, which a resume then plays. `changes` are the keywords of `_forked_spec`."""
    header, name = parent.header(), made_up_name(parent.name) if name is None else name
    runs.require_run_name(name)
    limits = checked_limits(limits or header.limits)
    spec = _forked_spec(header, parent.spec(), parent.load, at_tick=at_tick, **changes)
    pinning.check_models(spec, limits)
    fork = forking.fork(parent.store, header, name, at_tick=at_tick, spec=spec, limits=limits)
    return Handle(parent.site, fork.uid, parent.load)


def _forked_spec(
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
            "unknown_tick",
            f"{parent.name} has no tick {at_tick!r:.30} to fork at. Choose from 0 to {parent.ticks}.",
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
        spec = _with_policy(spec, new)
    if world:
        spec = _with_world(spec, load, world)
    if world and not at_tick:
        with users_mistakes("The world cannot begin."), deadline(parent.limits.world_timeout_s):
            Projection("", spec, rules_of(spec, load))
    return spec


def _with_policy(spec: PinnedSpec, new: PinnedSpec) -> PinnedSpec:
    """The old policies' files are let go. The others keep their pins, so a changed world still holds the run."""
    rest = (spec.world, *(tool.code for tool in spec.outside.values()), *(it.prompt for it in spec.profiles))
    let_go = {policy.module for policy in spec.policies} - {code.module for code in rest if code}
    kept = {module: source for module, source in spec.sources.items() if module not in let_go}
    for module in kept.keys() & new.sources.keys():
        old, given = kept[module], new.sources[module]
        if old.file != given.file and old.sha256 != given.sha256:
            raise InvalidInput(
                "invalid_spec", f"The run has a module {module} already, in {old.file}. Rename {given.file}."
            )
    return replace(
        spec,
        policies=new.policies,
        profiles=tuple(replace(profile, policy=0) for profile in spec.profiles),
        sources=dict(sorted((new.sources | kept).items())),
        import_path=tuple(dict.fromkeys((*spec.import_path, *new.import_path))),
    )


def _with_world(spec: PinnedSpec, load: Loader, fields: Mapping[str, Any]) -> PinnedSpec:
    with users_mistakes("The world cannot be changed."):
        current = world_of(spec, load)
        known = getattr(current, "__struct_fields__", ())
        for field in fields.keys() - set(known):
            raise InvalidInput("unknown_key", f"The world has no field {field}. {alternatives(field, known)}")
        config = naming.code_of(naming.rebuilt(replace(current, **fields)), portable=False).config
    assert spec.world is not None
    return replace(spec, world=replace(spec.world, config=config))
