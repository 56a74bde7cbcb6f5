"""The Foundry as clients see it: registering functions, finding them, and calling them."""

from hortus.optimize.foundry.dialogue import Dialogue
from hortus.optimize.foundry.evaluation import evaluate, tool_for
from hortus.optimize.foundry.lookup import changed_notice, evaluators, find
from hortus.optimize.foundry.registration import Registration, register, registrar
from hortus.optimize.foundry.wrappers import project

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
