"""Outside tools: how agents act beyond their world. A result enters the log, so replay never runs one."""

from collections.abc import Callable
from functools import lru_cache, partial, update_wrapper
from types import MethodType
from typing import Any, Generic, Literal, ParamSpec, Protocol, TypeVar, cast, get_args, overload

from contracts.encoding import Strict, plain_number
from contracts.errors import InvalidInput, alternatives
from contracts.messages import ToolSchema
from contracts.signatures import ToolSignature, underlying_function

Effect = Literal["pure", "idempotent", "once"]
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

DEFAULT_TIMEOUT_S = 60


class ToolContext(Strict, frozen=True):
    """Given to a tool's parameter of this type. Every try at one call has the same `request_id`."""

    request_id: str
    run: str
    actor_id: str


class Terms(Strict, frozen=True, omit_defaults=True):
    """How a tool may be called. See `tool`."""

    effect: Effect = "once"
    timeout: float = DEFAULT_TIMEOUT_S
    approval: bool = False
    parallel: bool = True

    def __post_init__(self) -> None:
        if self.effect not in get_args(Effect):
            choices = alternatives(str(self.effect), get_args(Effect))
            raise InvalidInput("invalid_tool", f"There is no effect {self.effect!r}. {choices}")
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout <= 1e9):
            raise InvalidInput(
                "invalid_tool", f"A timeout is a positive number of seconds, not {self.timeout!r}."
            )
        for name, value in (("approval", self.approval), ("parallel", self.parallel)):
            if not isinstance(value, bool):
                raise InvalidInput("invalid_tool", f"{name} is True or False, not {value!r}.")


class OutsideTool(Protocol):
    @property
    def terms(self) -> Terms: ...

    @property
    def schema(self) -> ToolSchema: ...

    def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        """The call, ready to be made, as a plain or an async function. Raises `Rejected` for wrong arguments."""


class FunctionTool(Generic[Parameters, Result]):
    """What `tool` makes of a function. It can still be called as one, also as a method."""

    def __init__(self, function: Callable[Parameters, Result], terms: Terms) -> None:
        if (named := underlying_function(function)) is None:
            raise InvalidInput("invalid_tool", f"A tool must be a function, not {function!r:.60}.")
        update_wrapper(self, function if hasattr(function, "__name__") else named)
        self.__wrapped__, self.function, self.terms = function, function, terms
        self._signature: ToolSignature | None = None

    def __call__(self, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        return self.function(*arguments, **keywords)

    def __get__(self, instance: object, _owner: type | None = None) -> "FunctionTool[..., Result]":
        return self if instance is None else FunctionTool(MethodType(self.function, instance), self.terms)

    def __getstate__(self) -> dict[str, Any]:
        return {"function": self.function, "terms": self.terms}

    def __setstate__(self, state: dict[str, Any]) -> None:
        FunctionTool.__init__(self, **state)

    @property
    def has_signature(self) -> bool:
        return self._signature is not None

    def read_signature(self) -> ToolSignature:
        self._signature = self._signature or ToolSignature(self.function, ToolContext)
        return self._signature

    @property
    def schema(self) -> ToolSchema:
        return self.read_signature().schema(vars(self)["__name__"], self.__doc__)

    def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        return partial(self.function, **self.read_signature().keywords(arguments, context))


def as_tool(given: Any, terms: Terms | None = None) -> OutsideTool:
    """A function with no decorator is a tool too, on the default terms unless others are given."""
    if not hasattr(given, "prepare") and not callable(given):
        raise InvalidInput("invalid_tool", f"A tool must be a function, not {given!r:.60}.")
    if hasattr(given, "prepare"):
        return cast(OutsideTool, given)
    if isinstance(given, partial) and isinstance(given.func, FunctionTool):  # It keeps its tool's terms.
        terms = terms or given.func.terms
    return _decorated(given, terms or Terms())


@lru_cache(maxsize=256)
def _decorated(function: Callable[..., Any], terms: Terms) -> FunctionTool[..., Any]:
    return FunctionTool(function, terms)


@overload
def tool(function: Callable[Parameters, Result], /) -> FunctionTool[Parameters, Result]: ...
@overload
def tool(
    *, effect: Effect = ..., timeout: float = ..., approval: bool = ..., parallel: bool = ...
) -> Callable[[Callable[Parameters, Result]], FunctionTool[Parameters, Result]]: ...
def tool(
    function: Any = None,
    /,
    *,
    effect: Effect = "once",
    timeout: float = DEFAULT_TIMEOUT_S,
    approval: bool = False,
    parallel: bool = True,
) -> Any:
    """Let agents call a function, a bound method or a partial, plain or async. Models see its docstring and types.

    effect: what happens if a call times out or its worker dies. `pure` and `idempotent` tools run again.
        A `once` tool never does by itself: its call is in doubt until a late result or a person resolves it.
    timeout: in seconds.
    approval: each call waits for `hortus approve`.
    parallel: with False, calls are made one at a time, on the thread that loaded the tool.
    """
    decorate = partial(FunctionTool, terms=Terms(effect, plain_number(timeout), approval, parallel))
    return decorate if function is None else decorate(function)
