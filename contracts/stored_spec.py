"""A RunSpec as it is stored. Code is referred to by name, and what agents share is written once."""

from typing import Any

from contracts.aliases import current_module
from contracts.encoding import Strict, Versioned
from contracts.messages import ToolSchema
from contracts.spec import Mode, Waking
from contracts.tools import Terms


class CodeRef(Strict, frozen=True):
    """A function, or a class and the fields to build it with (None: no arguments)."""

    module: str
    name: str
    config: Any = None
    rules_version: int | None = None

    @property
    def path(self) -> str:
        """Where the code is today, as `module:name`."""
        return f"{current_module(self.module)}:{self.name}"

    def refers_to(self, cls: type) -> bool:
        return self.path == f"{cls.__module__}:{cls.__qualname__}"


class Source(Strict, frozen=True):
    """A file that defines users' code. A worker that lacks `file` imports the module by name."""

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


class StoredSpec(Versioned, frozen=True, kw_only=True):
    """`agents` maps each id, in the spec's order, to an index into `profiles`. `sources` is by module.

    A run with a `driver` has no world, and one agent, which stands for the driver.
    `needs_consent` marks a spec from an archive, whose code nobody here has agreed to run.
    """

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

    def profile(self, actor_id: str) -> Profile:
        return self.profiles[self.agents[actor_id]]

    def tools(self, profile: Profile) -> tuple[ToolSchema, ...]:
        return tuple(self.schemas[name] for name in profile.tools)
