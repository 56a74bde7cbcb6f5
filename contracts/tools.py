"""Outside tools: how agents act beyond their world. A result enters the log, so replay never runs one."""

import inspect
from collections.abc import Callable
from functools import cached_property, lru_cache, partial, update_wrapper
from typing import Any, Generic, Literal, ParamSpec, Protocol, TypeVar, get_args, get_type_hints, overload

import msgspec

from contracts.encoding import Strict
from contracts.errors import InvalidInput, alternatives
from contracts.messages import ToolSchema
from contracts.schemas import checked_arguments, schema_of

Effect = Literal["pure", "idempotent", "once"]
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

DEFAULT_TIMEOUT_S = 60


class ToolContext(Strict, frozen=True):
    """Given to a tool's parameter of this type. Every try at one call has the same `request_id`."""

    request_id: str
    run: str
    actor_id: str


class Terms(Strict, frozen=True):
    """How a tool may be called. See `tool`."""

    effect: Effect = "once"
    timeout: float = DEFAULT_TIMEOUT_S
    approval: bool = False

    def __post_init__(self) -> None:
        if self.effect not in get_args(Effect):
            choices = alternatives(str(self.effect), get_args(Effect))
            raise InvalidInput("invalid_tool", f"There is no effect {self.effect!r}. {choices}")
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout <= 1e9):
            raise InvalidInput(
                "invalid_tool", f"A timeout is a positive number of seconds, not {self.timeout!r}."
            )
        if not isinstance(self.approval, bool):
            raise InvalidInput("invalid_tool", f"approval is True or False, not {self.approval!r}.")


class OutsideTool(Protocol):
    @property
    def terms(self) -> Terms: ...

    @property
    def schema(self) -> ToolSchema: ...

    def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        """The call, ready to be made, as a plain or an async function. Raises `Rejected` for wrong arguments."""


class FunctionTool(Generic[Parameters, Result]):
    """What `tool` makes of a function. It can still be called as one."""

    def __init__(self, function: Callable[Parameters, Result], terms: Terms) -> None:
        if not inspect.isfunction(inspect.unwrap(function)):
            raise InvalidInput("invalid_tool", f"A tool must be a function, not {function!r:.60}.")
        update_wrapper(self, function)
        self.function, self.terms = function, terms

    def __call__(self, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        return self.function(*arguments, **keywords)

    @cached_property
    def schema(self) -> ToolSchema:
        return schema_of(self.function.__name__, self.function.__doc__, self._signature[0])

    def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        fields, context_names = self._signature
        checked = msgspec.structs.asdict(checked_arguments(arguments, msgspec.json.Decoder(fields)))
        given = {name: value for name, value in checked.items() if name in arguments}
        given |= dict.fromkeys(context_names, context)
        return partial(self.function, **given)

    @cached_property
    def _signature(self) -> tuple[type[msgspec.Struct], list[str]]:
        """The arguments that an agent gives, as a Struct, and the names of those that get the context."""
        name, fields, context_names = self.function.__name__, list[Any](), []
        try:
            hints = get_type_hints(self.function, include_extras=True)
            for parameter in inspect.signature(self.function).parameters.values():
                if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                    raise TypeError(f"{parameter} cannot be given by name")
                annotation = hints.get(parameter.name, Any)
                if annotation in (ToolContext, ToolContext | None):
                    context_names.append(parameter.name)
                elif parameter.default is parameter.empty:
                    fields.append((parameter.name, annotation))
                else:  # Only to mark it as optional: the function applies its own default.
                    fields.append((parameter.name, annotation, msgspec.field(default_factory=lambda: None)))
            arguments = msgspec.defstruct(
                f"{name} arguments", fields, kw_only=True, forbid_unknown_fields=True
            )
            msgspec.json.schema(arguments)
        except (TypeError, NameError) as error:
            code = inspect.unwrap(self.function).__code__
            raise InvalidInput(
                "invalid_tool",
                f"{code.co_filename}, line {code.co_firstlineno}: a model cannot give the arguments of {name}: "
                f"{error}. Use named parameters of numbers, text, lists, dicts, Structs or dataclasses.",
            ) from None
        return arguments, context_names


def as_tool(given: Any, terms: Terms | None = None) -> OutsideTool:
    """A function with no decorator is a tool too, on the default terms unless others are given."""
    if not hasattr(given, "prepare") and not callable(given):
        raise InvalidInput("invalid_tool", f"A tool must be a function, not {given!r:.60}.")
    tool: OutsideTool = given if hasattr(given, "prepare") else _decorated(given, terms or Terms())
    return tool


@lru_cache(maxsize=256)
def _decorated(function: Callable[..., Any], terms: Terms) -> FunctionTool[..., Any]:
    return FunctionTool(function, terms)


@overload
def tool(function: Callable[Parameters, Result], /) -> FunctionTool[Parameters, Result]: ...
@overload
def tool(
    *, effect: Effect = ..., timeout: float = ..., approval: bool = ...
) -> Callable[[Callable[Parameters, Result]], FunctionTool[Parameters, Result]]: ...
def tool(
    function: Any = None,
    /,
    *,
    effect: Effect = "once",
    timeout: float = DEFAULT_TIMEOUT_S,
    approval: bool = False,
) -> Any:
    """Let agents call a plain or an async function. Models see its docstring and its signature.

    effect: what happens if a call times out or its worker dies. `pure` and `idempotent` tools run again.
        A `once` tool never does by itself: its call is in doubt until a late result or a person settles it.
    timeout: in seconds.
    approval: each call waits for `hortus approve`.
    """
    decorate = partial(FunctionTool, terms=Terms(effect, timeout, approval))
    return decorate if function is None else decorate(function)
