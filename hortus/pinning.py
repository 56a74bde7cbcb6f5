"""From the RunSpec that a user wrote to the one that is stored. All that can be checked early is checked here."""

import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from contracts.encoding import encode
from contracts.errors import HortusError, InvalidInput
from contracts.ids import RESERVED_ACTORS
from contracts.pinned import Code, PinnedSpec, Profile
from contracts.spec import MAX_AGENTS, Agent, Limits, Mode, RunSpec, Waking
from contracts.world import World
from hortus import naming, policies
from workers import code
from workers.engine.projection import Projection
from workers.engine.rules import Rules
from workers.loop.deadline import Overdue, deadline

_Shown = Annotated[int, Meta(ge=0, le=1_000)]
_AGENT_FIELDS: dict[str, Any] = {
    "id": Annotated[str, Meta(min_length=1, max_length=200)],
    "instructions": Annotated[str, Meta(max_length=1_000_000)],
    "wake": Waking,
    "messages": bool,
    "memory": _Shown,
    "history": _Shown,
    "tags": dict[str, str] | tuple[str, ...],
}
_SPEC_FIELDS: dict[str, Any] = {
    "seed": Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)],
    "mode": Mode,
    "max_ticks": Annotated[int, Meta(ge=1, le=10**12)] | None,
}


class Pinned(NamedTuple):
    """`objects` has what each Code of the spec named in this process, by the Code's bytes."""

    spec: PinnedSpec
    objects: dict[bytes, Any]

    def load(self, spec: PinnedSpec, named: Code) -> Any:
        """A loader that prefers this process's own objects, so that users get their own classes back."""
        thing = self.objects.get(encode(named))
        if thing is None:
            return code.load(spec, named)
        return thing() if isinstance(thing, type) else thing


def pin(spec: RunSpec, limits: Limits, *, portable: bool = True) -> Pinned:
    _check_spec(spec)
    rules = Rules(spec.world)
    objects: dict[bytes, Any] = {}

    def named(thing: Any) -> Code:
        # The test kit runs each object as it is, so two that look alike must not become one.
        name = naming.code_of(thing, portable=portable)
        if not portable and name.config is None and not isinstance(thing, type):
            name = msgspec.structs.replace(name, config=None if thing is rules.world else id(thing))
        objects[encode(name)] = thing
        return name

    codes: dict[bytes, tuple[int, Code]] = {}
    places: dict[object, int] = {}
    profiles: dict[bytes, tuple[int, Profile]] = {}
    agents = {}
    for agent in spec.agents:
        key = agent.policy if isinstance(agent.policy, str) else id(agent.policy)
        if key not in places:
            name = named(_policy(agent))
            places[key] = codes.setdefault(encode(name), (len(codes), name))[0]
        profile = _profile(agent, places[key], rules)
        agents[agent.id] = profiles.setdefault(encode(profile), (len(profiles), profile))[0]

    world = None if spec.world is None else named(spec.world)
    classes = [thing if isinstance(thing, type) else type(thing) for thing in objects.values()]
    state_class = [rules.state_type] if type(rules.state_type) is not type(list[int]) else []
    classes += [*rules.actions.values(), *rules.events.values(), *filter(inspect.isclass, state_class)]
    sources = naming.sources_of(classes)
    pinned = PinnedSpec(
        world=world,
        policies=tuple(name for _, name in codes.values()),
        schemas=rules.schemas(),
        profiles=tuple(profile for _, profile in profiles.values()),
        agents=agents,
        seed=spec.seed,
        mode=spec.mode,
        max_ticks=spec.max_ticks,
        sources=sources,
        import_path=naming.import_path() if sources else (),
    )
    with users_mistakes("The world cannot begin."), deadline(limits.world_timeout_s):
        Projection("", pinned, rules)
    return Pinned(pinned, objects)


def repin(spec: PinnedSpec, limits: Limits) -> PinnedSpec:
    """The same run, with its code as the files now have it."""
    with users_mistakes("The changed code cannot be loaded."):
        world = code.world_of(spec)
        loaded = [code.load(spec, policy) for policy in spec.policies]
    built = [
        type(thing) if name.config is None else thing
        for name, thing in zip(spec.policies, loaded, strict=True)
    ]
    agents = [
        Agent(
            id=actor_id,
            policy=built[profile.policy],
            instructions=profile.instructions,
            wake=profile.wake,
            messages="send_message" in profile.tools,
            memory=profile.memory,
            history=profile.history,
            tags=profile.tags,
        )
        for actor_id, profile in zip(spec.agents, map(spec.profile, spec.agents), strict=True)
    ]
    same_run = RunSpec(world=world, agents=agents, seed=spec.seed, mode=spec.mode, max_ticks=spec.max_ticks)
    return pin(same_run, limits).spec


def differences(stored: PinnedSpec, given: PinnedSpec) -> list[str]:
    """How two specs differ, but for the contents and the places of their files."""
    found = [
        f"{field} was {getattr(stored, field)!r} and is {getattr(given, field)!r}"
        for field in _SPEC_FIELDS
        if getattr(stored, field) != getattr(given, field)
    ]
    if not _is_same(stored.world, given.world):
        found.append(f"world was {described(stored.world)} and is {described(given.world)}")
    if list(stored.agents) != list(given.agents):
        return [
            *found,
            f"agents had {len(stored.agents)} ids and has other ids, or another order ({len(given.agents)})",
        ]
    pairs = {
        (stored.agents[actor_id], given.agents[actor_id]): actor_id for actor_id in reversed(stored.agents)
    }
    for actor_id in pairs.values():
        was, now = stored.profile(actor_id), given.profile(actor_id)
        fields = [field for field in _AGENT_FIELDS if getattr(was, field, None) != getattr(now, field, None)]
        fields += ["messages"] * (("send_message" in was.tools) != ("send_message" in now.tools))
        fields += ["policy"] * (not _is_same(stored.policies[was.policy], given.policies[now.policy]))
        found += [f"agent {actor_id} has another value for {field}" for field in fields]
    return found[:10]


def described(name: Code | None) -> str:
    if name is None:
        return "None"
    fields = name.config if isinstance(name.config, dict) else {}
    return f"{name.name}({', '.join(f'{field}={value!r:.60}' for field, value in fields.items())})"


def checked_limits(limits: Limits | None) -> Limits:
    if limits is not None and not isinstance(limits, Limits):
        raise _mistake(f"limits must be a hortus.Limits, not {limits!r:.60}.")
    checked: Limits = _converted(msgspec.structs.asdict(limits or Limits()), Limits, "Limits")
    return checked


@contextmanager
def users_mistakes(context: str) -> Iterator[None]:
    """Turn an exception from users' code into their mistake, with its line."""
    try:
        yield
    except HortusError:
        raise
    except (Exception, SystemExit, Overdue) as error:
        raise InvalidInput("code_failed", f"{context} {code.where(error)}") from error


def _is_same(stored: Code | None, given: Code | None) -> bool:
    if stored is None or given is None:
        return stored is given
    # A field that only one of them has was added or removed in the code, which is a change of code.
    was, now = stored.config or {}, given.config or {}
    return stored.name == given.name and all(was[field] == now[field] for field in was.keys() & now.keys())


def _mistake(message: str) -> InvalidInput:
    return InvalidInput("invalid_spec", message)


def _converted(value: object, annotation: Any, what: str) -> Any:
    try:
        encode(value)  # Text with a lone surrogate has the right type, and cannot be stored.
        return msgspec.convert(value, annotation)
    except (TypeError, ValueError, msgspec.MsgspecError) as error:
        raise _mistake(f"{what} cannot be {value!r:.80}: {error}.") from None


def _check_spec(spec: RunSpec) -> None:
    if not isinstance(spec, RunSpec):
        raise _mistake(f"A run needs a hortus.RunSpec, not {spec!r:.60}.")
    if spec.world is not None and not isinstance(spec.world, World):
        name = getattr(spec.world, "__name__", "MyWorld")
        raise _mistake(f"world must be an instance of a hortus.World, such as {name}().")
    if not isinstance(spec.agents, Sequence) or not 1 <= len(spec.agents) <= MAX_AGENTS:
        raise _mistake(f"agents must be a list of 1 to {MAX_AGENTS:,} agents.")
    for field, annotation in _SPEC_FIELDS.items():
        _converted(getattr(spec, field), annotation, field)
    for agent in spec.agents:
        if not isinstance(agent, Agent):
            raise _mistake(f"agents must hold hortus.Agent values, not {agent!r:.60}.")
        for field, annotation in _AGENT_FIELDS.items():
            _converted(getattr(agent, field), annotation, f"The {field} of agent {agent.id!r:.60}")
        if agent.id in RESERVED_ACTORS:
            raise _mistake(
                f"No agent may have the id {agent.id!r}: Hortus uses {', '.join(RESERVED_ACTORS)}."
            )
    ((commonest, count),) = Counter(agent.id for agent in spec.agents).most_common(1)
    if count > 1:
        raise _mistake(f"{count} agents have the id {commonest!r}. Give each its own.")


def _policy(agent: Agent) -> Any:
    policy = policies.resolve(agent.policy) if isinstance(agent.policy, str) else agent.policy
    cls = policy if isinstance(policy, type) else type(policy)
    if not inspect.iscoroutinefunction(getattr(policy, "decide", None)):
        raise _mistake(
            f"The policy of agent {agent.id}, {cls.__name__}, needs `async def decide(self, observation)`."
        )
    if policy is cls and not issubclass(cls, msgspec.Struct):
        try:
            inspect.signature(cls).bind()
        except TypeError as error:
            raise _mistake(f"The policy {cls.__name__} is built with no arguments, but is {error}.") from None
    return policy


def _profile(agent: Agent, policy: int, rules: Rules) -> Profile:
    built_in = {"send_message": agent.messages, "remember": agent.memory > 0, "wait": True}
    tools = dict.fromkeys([*rules.own_actions, *(name for name, allowed in built_in.items() if allowed)])
    tags = dict(agent.tags) if isinstance(agent.tags, dict) else tuple(agent.tags)
    return Profile(policy, agent.instructions, agent.wake, agent.memory, agent.history, tags, tuple(tools))
