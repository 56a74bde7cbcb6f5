"""The classes `hortus.Turn` and `hortus.SyncTurn`. Every name here is public, and is kept in all later releases."""

from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, overload

from contracts.errors import InvalidInput
from workers.model.tool_functions import ToolFace, face_of
from workers.model.turn_core import TurnCore
from workers.usercode.stored_code import imports_of

if TYPE_CHECKING:
    import httpx2

T = TypeVar("T")
Parameters = ParamSpec("Parameters")
Prompt = str | Sequence[Mapping[str, str]]


class _AnyTurn:
    def __init__(self, core: TurnCore) -> None:
        self._core = core

    @property
    def state(self) -> dict[str, Any]:
        """A dict that belongs to this agent. What it holds when the turn ends is there in the next one."""
        return self._core.state().values

    @state.setter
    def state(self, values: Mapping[str, Any]) -> None:
        if not isinstance(values, Mapping):
            raise InvalidInput("invalid_state", f"turn.state must be a dict, not {values!r:.60}.")
        self._core.state().values = dict(values)

    def remember(self, text: str) -> None:
        """Add to the agent's notes, without using up its turn."""
        self._core.remember(text)

    def http_client(
        self, *, input_cost_per_token: float | None = None, output_cost_per_token: float | None = None
    ) -> "httpx2.AsyncClient":
        """A client for an SDK, whose requests are steps. Give prices, in dollars, for a model that no list has."""
        from workers.model.transport import async_client

        return async_client(self._core.transport(input_cost_per_token, output_cost_per_token))

    def sync_http_client(
        self, *, input_cost_per_token: float | None = None, output_cost_per_token: float | None = None
    ) -> "httpx2.Client":
        """The same as `http_client`, for code that blocks. Such code must not run on the event loop."""
        from workers.model.transport import blocking_client

        return blocking_client(self._core.transport(input_cost_per_token, output_cost_per_token))

    def _face_of(self, function: object) -> ToolFace:
        steps = self._core.steps
        with imports_of(self._core.policy):
            return face_of(function, steps.task.run.spec, steps.turn.actor_id)


class Turn(_AnyTurn):
    """What a policy gets through a parameter of this type. Each call through it is recorded, counted and traced."""

    @overload
    async def ask(self, model: str, prompt: Prompt, schema: None = None, name: str | None = None) -> str: ...
    @overload
    async def ask(self, model: str, prompt: Prompt, schema: type[T], name: str | None = None) -> T: ...
    async def ask(self, model: str, prompt: Prompt, schema: Any = None, name: str | None = None) -> Any:
        """Send a text or a chat, word for word, to the model with this URI. `name` labels the step.

        schema: a Struct, a dataclass or a pydantic model. The reply is then one of those, and otherwise it is text.
        """
        return await self._core.awaited(self._core.ask(model, prompt, schema, name))

    async def embed(self, model: str, texts: Iterable[str]) -> list[list[float]]:
        """A vector for each text. An agent pays for each text only once."""
        return await self._core.awaited(self._core.embed(model, texts))

    async def recall(self, query: str, k: int = 5, model: str | None = None) -> list[str]:
        """The `k` notes that best fit the query, best first: by their words, or by meaning with an embedding model."""
        return await self._core.awaited(self._core.recall(query, k, model))

    async def sleep(self, seconds: float) -> None:
        """Wait on a timer that survives a restart."""
        await self._core.awaited(self._core.sleep(seconds))

    @overload
    def tool(
        self, function: Callable[Parameters, Awaitable[T]]
    ) -> Callable[Parameters, Coroutine[Any, Any, T]]: ...
    @overload
    def tool(self, function: Callable[Parameters, T]) -> Callable[Parameters, Coroutine[Any, Any, T]]: ...
    @overload
    def tool(self, function: str) -> Callable[..., Coroutine[Any, Any, Any]]: ...
    def tool(self, function: Any) -> Any:
        """One of the agent's tools, as an async function whose calls are steps. A failure raises `Rejected`."""
        core, face = self._core, self._face_of(function)

        async def call(*given: Any, **keywords: Any) -> Any:
            return face.result(
                await core.awaited(core.tools.call(face.name, face.arguments(given, keywords)))
            )

        return face.put_on(call)


class SyncTurn(_AnyTurn):
    """A `Turn` for a policy that is a plain `def`. It has the same members, with no `await`."""

    @overload
    def ask(self, model: str, prompt: Prompt, schema: None = None, name: str | None = None) -> str: ...
    @overload
    def ask(self, model: str, prompt: Prompt, schema: type[T], name: str | None = None) -> T: ...
    def ask(self, model: str, prompt: Prompt, schema: Any = None, name: str | None = None) -> Any:
        return self._core.blocking(self._core.ask(model, prompt, schema, name))

    def embed(self, model: str, texts: Iterable[str]) -> list[list[float]]:
        return self._core.blocking(self._core.embed(model, texts))

    def recall(self, query: str, k: int = 5, model: str | None = None) -> list[str]:
        return self._core.blocking(self._core.recall(query, k, model))

    def sleep(self, seconds: float) -> None:
        self._core.blocking(self._core.sleep(seconds))

    @overload
    def tool(self, function: Callable[Parameters, Awaitable[T]]) -> Callable[Parameters, T]: ...
    @overload
    def tool(self, function: Callable[Parameters, T]) -> Callable[Parameters, T]: ...
    @overload
    def tool(self, function: str) -> Callable[..., Any]: ...
    def tool(self, function: Any) -> Any:
        core, face = self._core, self._face_of(function)

        def call(*given: Any, **keywords: Any) -> Any:
            return face.result(core.blocking(core.tools.call(face.name, face.arguments(given, keywords))))

        return face.put_on(call)
