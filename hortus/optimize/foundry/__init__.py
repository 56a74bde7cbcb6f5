"""The client side of the Foundry, the registry of evaluators: register functions, find them and call them."""

from hortus.optimize.foundry.dialogue import Dialogue
from hortus.optimize.foundry.evaluation import evaluate, tool_for
from hortus.optimize.foundry.lookup import changed_notice, evaluators, find
from hortus.optimize.foundry.registration import Registration, registrar
from hortus.optimize.foundry.wrappers import project

__all__ = [
    "Dialogue",
    "Registration",
    "changed_notice",
    "evaluate",
    "evaluators",
    "find",
    "project",
    "registrar",
    "tool_for",
]
