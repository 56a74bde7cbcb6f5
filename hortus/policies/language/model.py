"""The policy behind `ollama://` and `litellm://`. Clients import this too, so LiteLLM is imported lazily."""

from typing import Any

from contracts.errors import InvalidInput, alternatives
from contracts.model import Chat, Completion
from hortus.policies.language import prices
from hortus.policies.language.options import ModelOptions


class LiteLLMModel(ModelOptions, frozen=True):
    """A language model, reached through LiteLLM."""

    def check(self, *, needs_price: bool) -> None:
        prices.require_litellm()
        if not self.is_ollama and self.provider not in (known := prices.providers()):
            raise InvalidInput(
                "unknown_provider",
                f"LiteLLM has no provider {self.provider!r}. {alternatives(self.provider, known)} "
                "For a server that speaks OpenAI's dialect, write litellm://openai/NAME?api_base=URL.",
            )
        if needs_price and not (self.own_price or prices.price(self.provider, self.name)):
            raise InvalidInput(
                "unknown_price",
                f"limits.usd cannot be kept, since the price of {self} is not known. Give it in dollars, as in "
                f"{self}?input_cost_per_token=2e-6&output_cost_per_token=8e-6, or use limits.tokens instead.",
            )

    async def warm_up(self) -> None:
        from hortus.policies.language import litellm_thread

        await litellm_thread.event_loop()

    async def complete(self, chat: Chat, *, schema: dict[str, Any], seed: int) -> Completion:
        from hortus.policies.language import litellm_thread

        return await litellm_thread.complete(self, chat, schema=schema, seed=seed)
