"""What can be known of a policy before its run starts."""

import inspect
import warnings
from types import MethodType
from typing import Any

from contracts.annotations import signature_of
from contracts.model import LanguageModel, Person
from contracts.spec import Limits
from contracts.stored_spec import CodeRef, StoredSpec
from hortus.spec.validate import mistake
from workers.model.programs import Program, is_program

_OUR_PACKAGES = ("contracts", "hortus", "workers")

# A stored spec does not say which policies are language models, and a warning is not worth loading them.
_is_language_model: dict[tuple[str, str], bool] = {}


def takes_turn(policy: Any, actor_id: str) -> bool:
    """Whether the policy takes a Turn. Raises `InvalidInput` if it is no policy at all."""
    is_class = isinstance(policy, type)
    name = getattr(policy, "__name__", type(policy).__name__)
    if not (isinstance(policy, LanguageModel | Person) or is_program(policy)):
        raise mistake(
            f"The policy of agent {actor_id}, {name}, needs `async def decide(self, observation)`, or must be a "
            "function of an Observation."
        )
    if is_class:
        try:
            signature_of(policy).bind()
        except TypeError as error:
            raise mistake(f"The policy {name} is built with no arguments, but is {error}.") from None
    if not is_program(policy):
        return False
    is_unbound = is_class and inspect.isfunction(inspect.getattr_static(policy, "decide"))
    program = Program(MethodType(policy.decide, policy) if is_unbound else policy)
    if program.is_async and program.turn_class == "SyncTurn":
        raise mistake(
            f"The policy {name} is async, so it takes a hortus.Turn. A SyncTurn is for a plain `def`."
        )
    call = program.bound(None, None, *[None][: getattr(policy, "needs_world", False)])
    try:
        signature_of(call.func).bind(*call.args, **call.keywords)
    except TypeError as error:
        raise mistake(
            f"The policy {name} is called with an Observation, but is {error}. To get a Turn, annotate its "
            "parameter, as in `turn: hortus.Turn`."
        ) from None
    return bool(program.turn_class)


def note_kind(policy: Any, named: CodeRef) -> None:
    """Hortus calls a language model itself, so it sees what that spends."""
    _is_language_model[named.module, named.name] = not is_program(policy)


def warn_of_uncounted(spec: StoredSpec, limits: Limits) -> None:
    limit = "usd" if limits.usd is not None else "tokens" if limits.tokens is not None else None
    own = (it for place, it in enumerate(spec.policies) if place not in (spec.stepping or ()))
    programs = (it for it in own if not _is_language_model.get((it.module, it.name)))
    names = dict.fromkeys(it.name for it in programs if it.module.partition(".")[0] not in _OUR_PACKAGES)
    if limit and names:
        warnings.warn(
            f"limits.{limit} cannot see what the policy {', '.join(names)} spends. If it calls a model, give it a "
            "parameter `turn: hortus.Turn`, and use turn.ask or turn.http_client().",
            stacklevel=1,
        )
