"""From the RunSpec that a user wrote to the one that is stored. All that can be known early is checked here."""

import inspect
import subprocess
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from bus.connection.location import Location
from bus.storage.specs import bundles_of
from contracts.bundle import NOTEBOOK, Bundle
from contracts.encoding import encode
from contracts.errors import InvalidInput
from contracts.messages import ToolSchema
from contracts.model import Person
from contracts.spec import Agent, Limits, RunSpec
from contracts.stored_spec import BY_VALUE, CodeRef, Profile, StoredSpec, StoredTool
from contracts.tools import OutsideTool, as_tool
from contracts.world import Action, World, action_name
from hortus import policies
from hortus.policies.trained.model import TrainedModel
from hortus.spec.available import has_available_hook
from hortus.spec.bundle.bundler import Bundler
from hortus.spec.code_refs import code_of, identity, import_path, rebuilt, sources_of
from hortus.spec.loaders import TodaysLoader, load_as_played
from hortus.spec.policies import note_kind, takes_turn, warn_of_uncounted
from hortus.spec.validate import checked_spec, mistake, user_errors
from workers.engine.builtin_actions import BUILT_IN_ACTIONS
from workers.engine.projection import Projection
from workers.engine.rules import Rules
from workers.engine.state_codec import shared_parts
from workers.model.providers.model import ChatModel
from workers.redaction import stored_text
from workers.usercode import loader
from workers.usercode.deadline import deadline
from workers.usercode.serial import has_serial_tools

_passed_preflight: set[str] = set()


class Pinned(NamedTuple):
    """`objects` has what each Code of the spec named in this process, by the Code's bytes."""

    spec: StoredSpec
    objects: dict[bytes, Any]

    def load(self, spec: StoredSpec, named: CodeRef) -> Any:
        """A loader that prefers this process's own objects, so that users get their own classes back."""
        if spec.bundle:  # Its globals may have changed since, which this loader notices.
            return load_as_played(spec, named)
        thing = self.objects.get(encode(named))
        if thing is None:
            for other in self.objects.values():  # A fork's world is the same class, with other fields.
                if isinstance(other, World) and type(other).__qualname__ == named.name:
                    return msgspec.json.decode(encode(named.config), type=type(other))
            return loader.load(spec, named)
        return thing() if isinstance(thing, type) else thing


def pin(spec: RunSpec, limits: Limits, *, portable: bool = True, data_dir: Path | None = None) -> Pinned:
    """A spec that is not `portable` can be played only in this process. `data_dir` has the checkpoints."""
    spec = checked_spec(spec)
    rules = Rules(None if spec.world is None else _as_workers_have(spec.world))
    bundler = Bundler() if portable else None
    parts = _Parts(rules, data_dir or Location().data_dir, bundler)
    agents = {agent.id: parts.profile_of(agent) for agent in spec.agents}
    world = None if spec.world is None else parts.name(rules.world)
    own_types = [*rules.actions.values(), *rules.events.values(), rules.state_type]
    bundle = bundler.build() if bundler else None
    sources = sources_of([*parts.objects.values(), *filter(inspect.isclass, own_types)], bundle)
    pinned = StoredSpec(
        world=world,
        policies=tuple(parts.policies.values),
        outside=parts.outside,
        schemas=rules.schemas() | parts.schemas,
        profiles=tuple(parts.profiles.values),
        agents=agents,
        seed=spec.seed,
        mode=spec.mode,
        max_ticks=spec.max_ticks,
        sources=sources,
        stepping=tuple(sorted(parts.stepping)) or UNSET,
        import_path=import_path() if sources or bundle else (),
    )
    pinned = with_bundle(pinned, bundle)
    check_models(pinned, limits)
    with user_errors("The world cannot begin."), deadline(limits.world_timeout_s):
        beginning = Projection("", pinned, rules)
        for policy in parts.objects.values():
            if isinstance(policy, TrainedModel):
                policy.require_fit(beginning)
        _warn_of_copies(beginning)
        pinned = replace(pinned, asks_available=has_available_hook(beginning) or UNSET)
    if bundler and bundler.needs_preflight:
        preflight(pinned)
    return Pinned(pinned, parts.objects)


def with_bundle(spec: StoredSpec, bundle: Bundle | None) -> StoredSpec:
    return replace(spec, code=(key := bundle.key()), bundles={key: bundle}) if bundle else spec


def preflight(spec: StoredSpec) -> None:
    """Load the code in another process, so that whatever workers could not rebuild is refused before the start."""
    if spec.code in _passed_preflight:
        return
    command = [sys.executable, "-P", "-m", "workers.usercode.preflight"]
    done = subprocess.run(command, input=encode(spec), capture_output=True, check=False)
    if done.stdout:
        raise InvalidInput(*msgspec.json.decode(done.stdout))
    if done.returncode:
        ending = stored_text(done.stderr.decode(errors="replace")[-2000:])
        raise InvalidInput("unloadable", f"Loading this code as workers would ends the process:\n{ending}")
    _passed_preflight.add(str(spec.code))


def _warn_of_copies(beginning: Projection) -> None:
    shared = shared_parts(beginning.initial_state()) if beginning.rules.states.is_plain else []
    if shared and not shared_parts(beginning.state):
        warnings.warn(
            f"{beginning.rules.place('initial')} puts one {type(shared[0]).__name__} in several places of the "
            "state. Each place gets a copy of its own. To share it, keep it in one place and refer to it by a key.",
            stacklevel=1,
        )


def pin_driven(kind: str, driver: object, tools: Sequence[OutsideTool] = ()) -> StoredSpec:
    """The spec of a run in which `driver`, a Struct, may call `tools`."""
    agent = Agent(kind, tools=tools, wake="message", messages=False, memory=0, history=0)
    return with_driver(pin(RunSpec(agents=[agent]), Limits()).spec, driver)


def with_driver(spec: StoredSpec, driver: Any) -> StoredSpec:
    """The bundles of the specs inside the driver move to the outer spec, which stores each once."""
    known, used = bundles_of(spec), [spec.code] if spec.code else []

    def without_bundles(inner: StoredSpec) -> StoredSpec:
        known.update(bundles_of(inner))
        used.extend(inner.bundles or ())
        return inner.without_bundles()

    driver = driver.map_specs(without_bundles) if hasattr(driver, "map_specs") else driver
    stored = code_of(rebuilt(driver))
    return replace(spec, driver=stored, bundles={key: known[key] for key in used} or UNSET)


def inner_spec(inner: StoredSpec, outer: StoredSpec) -> StoredSpec:
    """A spec from inside a driver, with its code."""
    return inner.with_bundles(bundles_of(outer).get)


def with_policy_of(spec: StoredSpec, new: StoredSpec) -> StoredSpec:
    """The spec with the one policy of `new` for all agents. The old policies' files are no longer pinned."""
    rest = (spec.world, *(tool.code for tool in spec.outside.values()), *(it.prompt for it in spec.profiles))
    let_go = {policy.module for policy in spec.policies} - {code.module for code in rest if code}
    kept = {module: source for module, source in spec.sources.items() if module not in let_go}
    for module in kept.keys() & new.sources.keys():
        old, given = kept[module], new.sources[module]
        if old.file != given.file and old.sha256 != given.sha256:
            raise InvalidInput(
                "invalid_spec", f"The run has a module {module} already, in {old.file}. Rename {given.file}."
            )
    if not spec.keeps_order:
        new = as_format_1(new)
    own = {key: bundle for key, bundle in (spec.bundles or {}).items() if key == spec.code}
    return replace(
        spec,
        policies=new.policies,
        stepping=new.stepping,
        policy_code=new.code,
        bundles=(own | (new.bundles or {})) or UNSET,
        profiles=tuple(replace(profile, policy=0) for profile in spec.profiles),
        sources=dict(sorted((new.sources | kept).items())),
        import_path=tuple(dict.fromkeys((*spec.import_path, *new.import_path))),
    )


def as_format_1(spec: StoredSpec) -> StoredSpec:
    """A run of format 1 stays so, and its workers import its files, because workers of 0.1.0 may serve it."""
    has_no_file = any(code.module == BY_VALUE for code in spec.codes())
    is_too_new = has_serial_tools(spec) or spec.stepping or any(it.refers_to(Person) for it in spec.policies)
    if has_no_file or is_too_new or NOTEBOOK in (each.file for each in spec.sources.values()):
        raise InvalidInput(
            "unloadable",
            "This run was made by Hortus 0.1.0, so its code must be classes and functions at the top level of "
            "files, its tools must be parallel, and its policies can take no Turn and be no person. Start a new "
            "run for this code.",
        )
    return replace(spec, schema_version=1, code=UNSET, bundles=UNSET, asks_available=UNSET)


def chat_models(spec: StoredSpec) -> list[ChatModel]:
    return [
        loader.load(spec, it) for it in spec.policies if it.refers_to(ChatModel) and not spec.needs_consent
    ]


def check_models(spec: StoredSpec, limits: Limits) -> None:
    for model in chat_models(spec):
        model.check(needs_price=limits.usd is not None)
    warn_of_uncounted(spec, limits)


def repin(spec: StoredSpec, limits: Limits) -> StoredSpec:
    """The same run, with its code as the files now have it."""
    spec = replace(spec, needs_consent=False)
    if key := spec.policy_code:  # A fork's policy has code of its own, perhaps with the same module names.
        rest = replace(spec, policies=(code_of(policies.resolve("fake://")),), policy_code=UNSET)
        own = pin(RunSpec(agents=[Agent("any")]), limits).spec
        own = replace(
            own, policies=spec.policies, code=key, bundles=spec.bundles, import_path=spec.import_path
        )
        return with_policy_of(repin(rest, limits), repin(own, limits))
    with user_errors("The changed code cannot be loaded."):
        load = TodaysLoader(spec, spec.codes())
        world = loader.world_of(spec, load)
        deciders = [_as_given(load(spec, policy), policy) for policy in spec.policies]
        tools = {name: as_tool(load(spec, tool.code), tool.terms) for name, tool in spec.outside.items()}
        prompts = [load(spec, profile.prompt) if profile.prompt else None for profile in spec.profiles]
    actions = {action_name(action): action for action in getattr(world, "actions", ())}
    old_actions = spec.schemas.keys() - spec.outside.keys() - set(map(action_name, BUILT_IN_ACTIONS))

    def agent(actor_id: str, place: int) -> Agent:
        profile = spec.profiles[place]
        listed = tools if old_actions <= set(profile.tools) else tools | actions
        return Agent(
            id=actor_id,
            policy=deciders[profile.policy],
            instructions=profile.instructions,
            tools=[listed[name] for name in profile.tools if name in listed],
            wake=profile.wake,
            messages="send_message" in profile.tools,
            memory=profile.memory,
            history=profile.history,
            prompt=prompts[place],
            tags=profile.tags,
        )

    agents = [agent(*pair) for pair in spec.agents.items()]
    same_run = RunSpec(world=world, agents=agents, seed=spec.seed, mode=spec.mode, max_ticks=spec.max_ticks)
    with load.active():
        pinned = pin(same_run, limits).spec
    if kept := load.kept_values():
        warnings.warn(
            f"The changed code keeps the values that the run began with for {', '.join(kept)}.", stacklevel=1
        )
    return pinned if spec.keeps_order else as_format_1(pinned)


def _as_workers_have(world: World[Any]) -> World[Any]:
    Rules(world)  # Its mistakes explain themselves better than the decoder would.
    try:
        return rebuilt(world)
    except InvalidInput as error:
        if error.code == "unstorable":  # Only the test kit can play it, as naming it will say.
            return world
        raise


def _as_given(loaded: Any, policy: CodeRef) -> Any:
    is_built = policy.config is None and not inspect.isfunction(inspect.unwrap(loaded))
    return type(loaded) if is_built else loaded


class _Distinct:
    """A list that takes each value once."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self._places: dict[bytes, int] = {}

    def place_of(self, value: object) -> int:
        place = self._places.setdefault(encode(value), len(self.values))
        if place == len(self.values):
            self.values.append(value)
        return place


class _Parts:
    """What the agents have in common. Each object is looked at once, however many agents share it."""

    def __init__(self, rules: Rules, data_dir: Path, bundler: Bundler | None) -> None:
        self.objects: dict[bytes, Any] = {}
        self.policies, self.profiles = _Distinct(), _Distinct()
        self.stepping: set[int] = set()
        self.outside: dict[str, StoredTool] = {}
        self.schemas: dict[str, ToolSchema] = {}
        self._rules, self._data_dir, self._bundler = rules, data_dir, bundler
        self._names: dict[object, tuple[CodeRef, object]] = {}
        self._policy_places: dict[object, int] = {}
        self._tool_names: dict[object, str] = {}

    def name(self, thing: Any) -> CodeRef:
        if (key := identity(thing)) not in self._names:
            name = code_of(thing, self._bundler)
            if (
                not self._bundler
                and name.config is None
                and self.objects.get(encode(name), thing) is not thing
            ):
                name = msgspec.structs.replace(name, config=id(thing))  # Two that look alike stay two.
            self._names[key] = name, thing
            self.objects[encode(name)] = thing
        return self._names[key][0]

    def profile_of(self, agent: Agent) -> int:
        actions = [self._action(agent, each) for each in agent.tools if isinstance(each, type)]
        outside = [self._tool(each) for each in agent.tools if not isinstance(each, type)]
        built_in = {"send_message": agent.messages, "remember": agent.memory > 0, "wait": True}
        tools = [*(actions or self._rules.own_actions), *outside, *filter(built_in.__getitem__, built_in)]
        profile = Profile(
            policy=self._policy(agent),
            instructions=agent.instructions,
            wake=agent.wake,
            memory=agent.memory,
            history=agent.history,
            tags=dict(agent.tags) if isinstance(agent.tags, dict) else tuple(agent.tags),
            tools=tuple(dict.fromkeys(tools)),
            prompt=self.name(agent.prompt) if agent.prompt else None,
        )
        return self.profiles.place_of(profile)

    def _policy(self, agent: Agent) -> int:
        key = agent.policy if isinstance(agent.policy, str) else identity(agent.policy)
        if key not in self._policy_places:
            policy = policies.resolve(agent.policy) if isinstance(agent.policy, str) else agent.policy
            if isinstance(policy, TrainedModel):
                policy = policy.pinned(self._data_dir)
            is_stepping = takes_turn(policy, agent.id)
            self._policy_places[key] = place = self.policies.place_of(self.name(policy))
            note_kind(policy, self.name(policy))
            self.stepping |= {place} if is_stepping else set()
        return self._policy_places[key]

    def _action(self, agent: Agent, action: type) -> str:
        if not issubclass(action, Action) or action not in self._rules.world.actions:
            raise mistake(
                f"{action.__name__}, in the tools of agent {agent.id}, is not among the world's actions."
            )
        return action_name(action)

    def _tool(self, given: Any) -> str:
        if (key := identity(given)) not in self._tool_names:
            tool = as_tool(given)
            name, pinned = tool.schema.name, StoredTool(self.name(given), tool.terms)
            if name in self._rules.actions or self.outside.setdefault(name, pinned) != pinned:
                raise mistake(f"Two tools or actions have the name {name}. Rename one.")
            self._tool_names[key], self.schemas[name] = name, tool.schema
        return self._tool_names[key]
