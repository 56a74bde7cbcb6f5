"""A RunSpec as it is stored. Code is referred to by name, and what agents share is written once."""

from collections.abc import Callable
from typing import Any, Literal, Self

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from contracts.aliases import current_module, current_name
from contracts.bundle import Bundle
from contracts.encoding import Strict
from contracts.errors import InternalBug
from contracts.messages import ToolSchema
from contracts.spec import Mode, Waking
from contracts.tools import Terms

BY_VALUE = "<value>"


class CodeRef(Strict, frozen=True):
    """A function, or a class and the fields to build it with (None: no arguments).

    If the module is `BY_VALUE`, `config` is an index into the bundle's `objects`.
    """

    module: str
    name: str
    config: Any = None
    rules_version: int | None = None

    @property
    def path(self) -> str:
        """Where the code is today, as `module:name`."""
        return f"{current_module(self.module)}:{current_name(self.module, self.name)}"

    def refers_to(self, cls: type) -> bool:
        return self.path == f"{cls.__module__}:{cls.__qualname__}"


class Source(Strict, frozen=True):
    """A file that defines a part of the spec. If it has changed, a resume waits for a person's consent."""

    file: str
    sha256: str


class Profile(Strict, frozen=True):
    """An Agent without its id. `policy` is an index into `StoredSpec.policies`, and `tools` is what it may do."""

    policy: int
    instructions: str
    wake: Waking
    memory: int
    history: int
    tags: dict[str, str] | tuple[str, ...]
    tools: tuple[str, ...]
    prompt: CodeRef | None = None


class StoredTool(Strict, frozen=True):
    code: CodeRef
    terms: Terms


class Era(Strict, frozen=True):
    """How the ticks before `until_tick` were played, in a run that was forked from another."""

    until_tick: int
    seed: int
    world: CodeRef | None


class Cache(Strict, frozen=True, omit_defaults=True):
    """How a run uses the reply cache.

    only: it calls no model at all.
    earlier: the uids of the runs to look in first. They are those that played the same cell of a study.
    """

    only: bool = False
    earlier: tuple[str, ...] = ()


class StoredSpec(Strict, frozen=True, kw_only=True):
    """`agents` maps each id, in the spec's order, to an index into `profiles`. `sources` is by module.

    A run with a `driver` has no world, and one agent, which stands for the driver.
    `needs_consent` marks a spec from an archive, whose code nobody here has agreed to run.
    `asks_available` says that the world's `available` is the one that Hortus calls, and not a user's own helper.
    `stepping` has the places of those `policies` that take a Turn.
    `code` is the key of its bundle, and `policy_code` that of the policy which a fork was given. `bundles` has
    those, and those of the specs inside its driver. A stored spec has None for each, since they are stored apart.
    """

    schema_version: Literal[1, 2] = 2
    world: CodeRef | None
    policies: tuple[CodeRef, ...]
    outside: dict[str, StoredTool]
    schemas: dict[str, ToolSchema]
    profiles: tuple[Profile, ...]
    agents: dict[str, int]
    seed: int
    mode: Mode
    max_ticks: int | None
    sources: dict[str, Source]
    import_path: tuple[str, ...]
    driver: CodeRef | None = None
    past: tuple[Era, ...] = ()
    needs_consent: bool = False
    asks_available: bool | UnsetType = UNSET
    stepping: tuple[int, ...] | UnsetType = UNSET
    cache: Cache | UnsetType = UNSET
    code: str | UnsetType = UNSET
    policy_code: str | UnsetType = UNSET
    bundles: dict[str, Bundle | None] | UnsetType = UNSET

    @property
    def keeps_order(self) -> bool:
        """Runs of format 1 sorted the keys of users' dicts. They go on doing so, so that their digests stand."""
        return self.schema_version > 1

    @property
    def bundle(self) -> Bundle | None:
        """The code that the run stored. A run of format 1 has none, and nor has one of built-in code alone."""
        if not (self.code and self.bundles):
            return None
        if (bundle := self.bundles[self.code]) is None:
            raise InternalBug("exception", "A spec was read without its code.")
        return bundle

    def codes(self) -> list[CodeRef]:
        """All that it names, but for its driver."""
        tools = (tool.code for tool in self.outside.values())
        prompts = (each.prompt for each in self.profiles)
        return list(filter(None, (self.world, *self.policies, *tools, *prompts)))

    def for_code(self, code: CodeRef) -> Self:
        """The spec whose `bundle` is the one that has `code`."""
        return replace(self, code=self.policy_code) if self.policy_code and code in self.policies else self

    def with_bundles(self, find: Callable[[str], Bundle | None]) -> Self:
        return replace(self, bundles={key: find(key) for key in self.bundles}) if self.bundles else self

    def without_bundles(self) -> Self:
        return self.with_bundles(lambda _: None)

    def profile(self, actor_id: str) -> Profile:
        return self.profiles[self.agents[actor_id]]
