"""Replaces outside tools with fakes. A fake keeps its tool's schema, effect and need for approval."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from contracts.annotations import signature_of
from contracts.encoding import encode
from contracts.errors import InvalidInput, alternatives
from contracts.tools import FunctionTool, OutsideTool, ToolContext, as_tool
from hortus.spec.pin import Pinned

Fake = Callable[..., Any]


class _Faked:
    def __init__(self, real: OutsideTool, fake: Fake) -> None:
        self._real = real
        self._fake = fake.function if isinstance(fake, FunctionTool) else fake

    def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        real_call = self._real.prepare(arguments, context)  # It checks the arguments, and calls nothing.
        if not (isinstance(self._real, FunctionTool) and isinstance(real_call, partial)):
            return partial(self._fake, **arguments)
        wants, keywords = signature_of(self._fake).parameters, real_call.keywords
        given = {name: value for name, value in keywords.items() if value is not context or name in wants}
        return partial(self._fake, **given)


def swap_tools(pinned: Pinned, fakes: Mapping[Any, Fake] | Sequence[Fake]) -> None:
    for real, fake in fakes.items() if isinstance(fakes, Mapping) else zip(fakes, fakes, strict=True):
        name = real if isinstance(real, str) else getattr(real, "__name__", None) or as_tool(real).schema.name
        tool = pinned.spec.outside.get(name)
        if tool is None:
            raise InvalidInput(
                "unknown_tool", f"No agent has a tool {name}. {alternatives(name, pinned.spec.outside)}"
            )
        if not callable(fake):
            raise InvalidInput("invalid_tool", f"The fake for {name} must be a function, not {fake!r:.60}.")
        key = encode(tool.code)
        pinned.objects[key] = _Faked(as_tool(pinned.objects[key], tool.terms), fake)
