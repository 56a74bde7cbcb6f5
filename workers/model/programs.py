"""How to call a policy that is code: a function, or an object with a method `decide`."""

import asyncio
import inspect
import re
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any

import msgspec

from contracts.annotations import signature_of
from contracts.encoding import storable
from contracts.errors import InvalidInput
from contracts.messages import Decision, Observation
from contracts.signatures import underlying_function
from workers.usercode.serial import in_a_thread

_DECISIONS = msgspec.json.Decoder(Decision)
_TURN = re.compile(r"\b(?:hortus\.)?((?:Sync)?Turn)\b")
_HOME_OF_TURNS = "workers.model.turn"


class Program:
    """`turn_class` names the kind of Turn that it takes, if it takes one. `home` has its module's globals."""

    def __init__(self, policy: Any) -> None:
        self._function: Callable[..., Any] = getattr(policy, "decide", policy)
        self._plain = underlying_function(self._function)
        self.home: dict[str, Any] = self._plain.__globals__ if self._plain else {}
        self.is_async = inspect.iscoroutinefunction(self._function)
        self.turn_class, self._turn_name = "", ""
        self.parameters = list(signature_of(self._function).parameters.values())
        for parameter in self.parameters:
            if found := _turn_class(parameter.annotation, self.home):
                self.turn_class, self._turn_name = found, parameter.name

    @property
    def place(self) -> str:
        if self._plain is None:
            return repr(self._function)
        code = self._plain.__code__
        return f"{code.co_filename}, line {code.co_firstlineno}: {self.name}"

    @property
    def name(self) -> str:
        owner = getattr(self._function, "__self__", None)
        name = self._plain.__name__ if self._plain else "decide"
        return name if owner is None else f"{type(owner).__name__}.{name}"

    def bound(self, observation: object, turn: object, *more: object) -> partial[Any]:
        """The Turn goes to its own parameter, and the Observation to the first of the others."""
        if not self.turn_class:
            return partial(self._function, observation, *more)
        first, *others = self.parameters
        if first.name != self._turn_name:
            return partial(self._function, observation, **{self._turn_name: turn})
        return partial(self._function, turn, *[observation][: len(others)])

    async def decide(self, observation: Observation, turn: object = None, *more: object) -> Decision:
        call = self.bound(observation, turn, *more)
        reply = (
            call()
            if self.is_async
            else await asyncio.wrap_future(in_a_thread(partial(copy_context().run, call)))
        )
        reply = await reply if inspect.isawaitable(reply) else reply
        try:
            if not isinstance(reply, Decision):
                raise InvalidInput("invalid_reply", f"It is {reply!r:.80}. Return a hortus.Decision.")
            # Encoding and decoding checks the types, and copies the arguments so the policy cannot change them.
            return _DECISIONS.decode(storable(reply, "It"))
        except (InvalidInput, msgspec.ValidationError) as error:
            # Unlike a language model, a program cannot be asked to correct its reply.
            raise InvalidInput("invalid_reply", f"{self.place} gave a faulty reply. {error}") from None


def is_program(policy: Any) -> bool:
    if hasattr(policy, "decide"):
        return callable(policy.decide)
    return not isinstance(policy, type) and callable(policy) and underlying_function(policy) is not None


def _turn_class(annotation: Any, home: dict[str, Any]) -> str:
    """An annotation may be text whose names only a type checker imports. A user's own class `Turn` does not count."""
    if isinstance(annotation, str):
        if not (found := _TURN.search(annotation)):
            return ""
        if found[0] not in home:
            return found[1]
        annotation = home[found[0]]
    classes = (annotation, *getattr(annotation, "__args__", ()))
    return next((each.__name__ for each in classes if getattr(each, "__module__", "") == _HOME_OF_TURNS), "")
