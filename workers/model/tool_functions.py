"""A stand-in for a tool that frameworks take for the tool itself: the same name, docstring and signature."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, get_type_hints

import msgspec

from contracts.encoding import encode
from contracts.errors import InvalidInput, alternatives
from contracts.signatures import underlying_function
from contracts.stored_spec import StoredSpec
from contracts.tools import FunctionTool
from workers.model.shapes import shape_of

_ANY_KEYWORDS = inspect.Signature([inspect.Parameter("arguments", inspect.Parameter.VAR_KEYWORD)])


class ToolFace(NamedTuple):
    """`signature` has only the parameters that a caller gives, with their types looked up."""

    name: str
    description: str
    signature: inspect.Signature
    module: str

    def arguments(self, given: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        bound = self.signature.bind(*given, **keywords)
        return keywords if self.signature is _ANY_KEYWORDS else dict(bound.arguments)

    def result(self, value: Any) -> Any:
        """A result is stored as JSON, and comes back in the type that the tool declares if it fits that."""
        with suppress(ValueError, TypeError, msgspec.MsgspecError):
            if self.signature.return_annotation is not inspect.Signature.empty:
                return shape_of(self.signature.return_annotation).decode(encode(value))
        return value

    def put_on(self, function: Any) -> Any:
        hints = {name: each.annotation for name, each in self.signature.parameters.items()}
        hints["return"] = self.signature.return_annotation
        function.__name__ = function.__qualname__ = self.name
        function.__doc__, function.__module__, function.__signature__ = (
            self.description,
            self.module,
            self.signature,
        )
        function.__annotations__ = {
            name: hint for name, hint in hints.items() if hint is not inspect.Signature.empty
        }
        return function


def face_of(tool: Any, spec: StoredSpec, actor_id: str) -> ToolFace:
    function = tool.function if isinstance(tool, FunctionTool) else tool
    plain = underlying_function(function) if callable(function) else None
    name = getattr(tool, "__name__", None) or (plain.__name__ if plain else _name_of(tool))
    own = [each for each in spec.profile(actor_id).tools if each in spec.outside]
    if name not in own:
        hint = alternatives(name, own)
        raise InvalidInput(
            "unknown_tool",
            f"{name:.80} is not among the tools of {actor_id}. Add it to the Agent's `tools`. {hint}",
        )
    schema = spec.schemas[name]
    names = tuple(schema.parameters.get("properties", ()))
    signature = _signature(function, plain, names) if plain else _ANY_KEYWORDS
    return ToolFace(name, schema.description, signature, plain.__module__ if plain else __name__)


def _name_of(tool: Any) -> str:
    """A tool of an MCP server is no function, and may be given by its name."""
    return tool if isinstance(tool, str) else str(getattr(getattr(tool, "schema", None), "name", tool))


def _signature(
    function: Callable[..., Any], plain: Callable[..., Any], names: tuple[str, ...]
) -> inspect.Signature:
    hints, whole = _hints(plain), inspect.signature(function)
    kept = [each for name, each in whole.parameters.items() if name in names]
    return whole.replace(
        parameters=[each.replace(annotation=hints.get(each.name, each.empty)) for each in kept],
        return_annotation=hints.get("return", whole.empty),
    )


@lru_cache(maxsize=1024)
def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    return get_type_hints(function, include_extras=True)
