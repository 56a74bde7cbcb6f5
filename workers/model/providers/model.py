"""The policy behind `openai://`, `ollama://` and `litellm://`. Clients import this too, so it imports little."""

from importlib import import_module
from typing import Any

from contracts.errors import InvalidInput, alternatives
from contracts.model import Chat, Completion, Embeddings
from workers.model.providers import litellm_files, prices
from workers.model.providers.options import ModelOptions, bad_option

_REQUESTS = "workers.model.providers.request"


class ChatModel(ModelOptions, frozen=True):
    """A language model behind an HTTP API."""

    @property
    def uses_litellm(self) -> bool:
        return not (self.is_direct or self.is_ollama)

    def check(self, *, needs_price: bool) -> None:
        if self.uses_litellm:
            self._check_for_litellm()
        if needs_price and not prices.is_known(self):
            raise InvalidInput(
                "unknown_price",
                f"limits.usd cannot be kept, since the price of {self} is not known. Give it in dollars, as in "
                f"{self}?input_cost_per_token=2e-6&output_cost_per_token=8e-6, or name a listed model with "
                "base_model=NAME, or use limits.tokens instead.",
            )

    def imports(self) -> list[str]:
        """The slow modules that its first call needs. A new worker imports them while the others start."""
        return [_REQUESTS, *(["genai_prices"] if self.is_direct and not self.own_price else [])]

    async def warm_up(self) -> None:
        if self.uses_litellm:
            await import_module("workers.model.providers.through_litellm").imported()

    async def complete(self, chat: Chat, *, schema: dict[str, Any] | None, seed: int) -> Completion:
        from workers.model.providers.request import ask

        return await ask(self, chat, schema, seed)

    async def embed(self, texts: list[str]) -> Embeddings:
        from workers.model.providers.request import embed

        return await embed(self, texts)

    def _check_for_litellm(self) -> None:
        litellm_files.require_litellm()
        if self.provider not in (known := litellm_files.providers()):
            raise InvalidInput(
                "unknown_provider",
                f"LiteLLM has no provider {self.provider!r}. {alternatives(self.provider, known)} "
                "For a server that speaks OpenAI's dialect, write openai://NAME?api_base=URL.",
            )
        budget = litellm_files.thinking_budget(self) if self.reasoning_effort else 0
        if self.max_tokens and self.max_tokens <= budget:
            raise bad_option(
                f"With reasoning_effort={self.reasoning_effort}, {self} sets aside {budget:,} tokens for its "
                f"reasoning, and max_tokens must be more than that. Raise max_tokens, or leave out reasoning_effort."
            )
