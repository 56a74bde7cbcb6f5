"""Hortus runs worlds of agents that survive crashes and explain themselves.

Names load on first use, so that `hortus --help` and every worker import only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hortus.import_guard import refuse_clashes

refuse_clashes()

if TYPE_CHECKING:
    from contracts.errors import (
        DatabaseError,
        HortusError,
        InternalBug,
        InvalidInput,
        ModelTimeout,
        NetworkFailure,
        Rejected,
    )
    from contracts.messages import (
        AgentMessage,
        Decision,
        MemoryItem,
        Observation,
        ToolCall,
        ToolResult,
        WorldEvent,
    )
    from contracts.model import Model
    from contracts.spec import Agent, Limits, RunSpec
    from contracts.tools import ToolContext, tool
    from contracts.world import Action, Context, Event, World
    from hortus import mcp, testing
    from hortus.api.run import Run
    from hortus.api.start import arun, load, open, run
    from hortus.api.study import Study, study
    from hortus.optimize.solve.api import Solution, solve
    from hortus.policies import FakeModel
    from workers.model.turn import SyncTurn, Turn

__all__ = [
    "Action",
    "Agent",
    "AgentMessage",
    "Context",
    "DatabaseError",
    "Decision",
    "Event",
    "FakeModel",
    "HortusError",
    "InternalBug",
    "InvalidInput",
    "Limits",
    "MemoryItem",
    "Model",
    "ModelTimeout",
    "NetworkFailure",
    "Observation",
    "Rejected",
    "Run",
    "RunSpec",
    "Solution",
    "Study",
    "SyncTurn",
    "ToolCall",
    "ToolContext",
    "ToolResult",
    "Turn",
    "World",
    "WorldEvent",
    "arun",
    "load",
    "mcp",
    "open",
    "run",
    "solve",
    "study",
    "testing",
    "tool",
]

_HOMES = (  # Lightest first: a name is sought in each until it is found.
    "contracts.errors",
    "contracts.messages",
    "contracts.world",
    "contracts.tools",
    "contracts.model",
    "contracts.spec",
    "hortus.policies",
    "hortus.api.run",
    "hortus.api.start",
    "hortus.api.study",
    "hortus.optimize.solve.api",
)

if not TYPE_CHECKING:  # With this in sight, a type checker would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        if name in ("mcp", "testing"):
            return import_module(f"hortus.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'hortus' has no attribute {name!r}")
        homes = ["workers.model.turn"] if name.endswith("Turn") else _HOMES
        home = next(module for module in map(import_module, homes) if hasattr(module, name))
        return globals().setdefault(name, getattr(home, name))

    def __dir__() -> list[str]:
        return __all__
