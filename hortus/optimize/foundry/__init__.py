"""The Foundry as clients see it: registering functions, finding them, and calling them."""

from hortus.optimize.foundry.asking import Dialogue
from hortus.optimize.foundry.evaluating import evaluate, tool_for
from hortus.optimize.foundry.listing import changed_notice, evaluators, find
from hortus.optimize.foundry.projecting import project
from hortus.optimize.foundry.registering import Registration, register, registrar

__all__ = [
    "Dialogue",
    "Registration",
    "changed_notice",
    "evaluate",
    "evaluators",
    "find",
    "project",
    "register",
    "registrar",
    "tool_for",
]
