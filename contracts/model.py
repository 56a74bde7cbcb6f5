"""What a policy is: a program that decides, or a language model that writes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from contracts.encoding import Strict
from contracts.messages import Decision, Observation

Chat = list[dict[str, str]]
Prompt = Callable[[Observation], str | Sequence[Mapping[str, str]]]


class Model(Protocol):
    """Whatever decides for an agent.

    One instance serves many agents at once and is built again after a crash, so it keeps no state that
    matters. It may raise `NetworkFailure` or `ModelTimeout` to be asked again; any other exception holds
    the run.
    """

    async def decide(self, observation: Observation) -> Decision: ...


class _Deciding(Protocol):
    @property
    def decide(self) -> Callable[..., Any]: ...


# A URI, a function of an Observation, or a class or an instance with such a method `decide`.
Policy = str | Model | type[Model] | Callable[..., Any] | _Deciding


class Embeddings(Strict, frozen=True):
    vectors: list[list[float]]
    tokens: int
    cost_usd: float


class Completion(Strict, frozen=True, kw_only=True):
    """A language model's reply as it came. `tool_calls` has a name and the text of its arguments each.

    refusal: why the model or its provider would not answer, if so.
    has_reasoned: it has spent tokens on reasoning, which it may not show.
    """

    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[tuple[str, str], ...] = ()
    refusal: str = ""
    has_reasoned: bool = False
    is_cut_off: bool = False
    tokens_in: int = 0
    tokens_out: int = 0
    cost_usd: float = 0


@runtime_checkable
class LanguageModel(Protocol):
    """One request to a model. Prompts, reading and repair are the model worker's, the same for all.

    If it has `async def warm_up()`, that is awaited first, and is no part of a call's time.
    """

    def check(self, *, needs_price: bool) -> None:
        """Raise `InvalidInput` for what is known to be wrong before a run starts. It calls nothing."""

    async def complete(self, chat: Chat, *, schema: dict[str, Any] | None, seed: int) -> Completion:
        """Raises `NetworkFailure` or `ModelTimeout` if it is worth asking again, else `ModelRefused`."""


class EmbeddingModel(Protocol):
    async def embed(self, texts: list[str]) -> Embeddings:
        """A vector for each text. It raises as `LanguageModel.complete` does."""


class Person(Strict, frozen=True):
    """The policy behind `human://`. Each of its turns is a hold, which a person answers."""
