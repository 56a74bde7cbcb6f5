"""From a function's parameters to the schema that a model is shown, and to checked arguments.

msgspec checks the parameters that it understands. pydantic checks those that use its models or its `Field`, and
is imported only then.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, cast, get_args, get_type_hints

import msgspec

from contracts.encoding import encode
from contracts.errors import InvalidInput, Rejected
from contracts.messages import ToolSchema
from contracts.schemas import checked_arguments, schema_of

_PYDANTIC = ("annotated_types", "pydantic", "pydantic_core")


def underlying_function(function: Any) -> Any:
    """The plain function behind partials, bound methods and decorators, or None if there is none."""
    while not inspect.isfunction(function := inspect.unwrap(function)):
        if not (isinstance(function, partial) or inspect.ismethod(function)):
            return None
        function = function.func if isinstance(function, partial) else function.__func__
    return function


class ToolSignature:
    """Parameters of the type `context_type` are given by Hortus, and those that a partial has bound by nobody."""

    def __init__(self, function: Callable[..., Any], context_type: type) -> None:
        plain = underlying_function(function)
        self._context_names: list[str] = []
        self._model: Any = None
        fields, for_pydantic = list[Any](), dict[str, Any]()
        try:
            hints, bound = get_type_hints(plain, include_extras=True), set(_bound_keywords(function))
            for name, parameter in inspect.signature(function).parameters.items():
                if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                    raise TypeError(f"{parameter} cannot be given by name")
                annotation, is_required = hints.get(name, Any), parameter.default is parameter.empty
                if name in bound:
                    continue
                if annotation in (context_type, context_type | None):
                    self._context_names.append(name)
                    continue
                if needs_pydantic(name, annotation, parameter.default):
                    for_pydantic[name] = annotation, ... if is_required else parameter.default
                    annotation, is_required = Any, False
                # The default only marks it as optional, since the function applies its own.
                optional = () if is_required else (msgspec.field(default_factory=lambda: None),)
                fields.append((name, annotation, *optional))
            self._struct = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
            self._decoder = msgspec.json.Decoder(self._struct)
            self._parameters = schema_of("", None, self._struct).parameters
            if for_pydantic:
                self._use_pydantic(for_pydantic)
        except (TypeError, NameError, ValueError, RuntimeError) as error:
            raise InvalidInput(
                "invalid_tool",
                f"{plain.__code__.co_filename}, line {plain.__code__.co_firstlineno}: a model cannot give the "
                f"arguments of {plain.__name__}: {str(error).splitlines()[0].rstrip('.')}. Use named parameters "
                "of numbers, text, lists, dicts, Structs, dataclasses or pydantic models.",
            ) from None

    def schema(self, name: str, description: str | None) -> ToolSchema:
        return ToolSchema(name, inspect.cleandoc(description or ""), self._parameters)

    def keywords(self, arguments: dict[str, Any], context: object) -> dict[str, Any]:
        """What to call the function with. Raises `Rejected` if the arguments do not fit."""
        checked = msgspec.structs.asdict(checked_arguments(arguments, self._decoder))
        given = {name: value for name, value in checked.items() if name in arguments}
        if self._model:
            try:
                model = self._model.model_validate_json(encode(arguments))
            except ValueError as error:
                faults = cast(Any, error).errors()
                text = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in faults)
                raise Rejected("invalid_arguments", f"{text[:500]}.") from None
            given |= {name: getattr(model, field) for field, name in self._names.items()}
        return given | dict.fromkeys(self._context_names, context)

    def _use_pydantic(self, parameters: dict[str, Any]) -> None:
        import pydantic

        # Its fields have names of ours, since a parameter may be called `json`, `copy` or `_id`.
        self._names = {f"field_{number}": name for number, name in enumerate(parameters)}
        config = pydantic.ConfigDict(alias_generator=self._names.__getitem__)
        fields = {field: parameters[name] for field, name in self._names.items()}
        self._model = pydantic.create_model("Arguments", __config__=config, **fields)
        schema = self._model.model_json_schema()
        if schema["properties"].keys() != parameters.keys():
            raise TypeError("a parameter's Field has an alias")
        own = self._parameters
        for name, part in schema["properties"].items():
            own["properties"][name] = {key: value for key, value in part.items() if key != "title"}
        own["required"] = [*own.get("required", ()), *schema.get("required", ())]
        if definitions := own.get("$defs", {}) | schema.get("$defs", {}):
            own["$defs"] = definitions


def _bound_keywords(function: Any) -> Iterator[str]:
    while isinstance(function := inspect.unwrap(function), partial):
        yield from function.keywords
        function = function.func


def needs_pydantic(name: str, annotation: Any, default: Any) -> bool:
    """Each library ignores the other's bounds, so a parameter that has both kinds is refused."""
    parts = [default, *_parts(annotation, set())]
    classes = (part if isinstance(part, type) else type(part) for part in parts)
    packages = {base.__module__.partition(".")[0] for cls in classes for base in cls.__mro__}
    if not packages.isdisjoint(_PYDANTIC):
        if any(isinstance(part, msgspec.Meta) for part in parts):
            raise TypeError(f"{name} has both msgspec's Meta and pydantic's types or Field")
        return True
    try:
        msgspec.json.schema(annotation)
    except TypeError:
        if "pathlib" not in packages:
            raise
        return True
    return False


def _parts(annotation: Any, seen: set[int]) -> Iterator[Any]:
    """All the types, bounds and defaults inside an annotation, and inside the records that it names."""
    if id(annotation) in seen:
        return
    seen.add(id(annotation))
    yield annotation
    inner = [
        *get_args(annotation),
        *([annotation.__value__] if type(annotation).__name__ == "TypeAliasType" else ()),
    ]
    if isinstance(annotation, type):
        with suppress(NameError):
            hints = get_type_hints(annotation, include_extras=True)
            own = getattr(annotation, "model_fields", hints)
            inner += [hints[name] for name in own if name in hints]
        inner += [field.default for field in getattr(annotation, "__dataclass_fields__", {}).values()]
        inner += getattr(annotation, "__struct_defaults__", ())
    for part in inner:
        yield from _parts(part, seen)
