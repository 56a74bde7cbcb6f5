"""The base class of every verb."""

from abc import abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from hortus.recipes.configs import SystemConfig

TConfig = TypeVar("TConfig")


class Tool(BaseModel, Generic[TConfig]):
    """A verb of the command line, served by the builders that return its `TConfig`.

    `TConfig` is a class, a list of one, or a union of those. Each further field is a key of the verb.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    system: SystemConfig = Field(default_factory=SystemConfig)
    config: TConfig

    _builder: str = ""  # The name of the function that made the config.
    _dotted_key_fields: ClassVar[tuple[str, ...]] = ()  # Dict fields whose keys may contain dots.
    _yielding_fields: ClassVar[
        tuple[str, ...]
    ] = ()  # Newer fields, which give way to a config's of that name.

    @abstractmethod
    def invoke(self, args: dict[str, str]) -> int | None:
        """Do the work and return the exit code, or None for 0. `args` has each KEY=VALUE as typed."""

    def _shown(self) -> dict[str, Any]:
        """Returns the values that `--dry-run` shows."""
        return {name: value for name, value in self if name != "system"}
