"""The options of a language-model policy: which model to call, at what address, and with which settings."""

import os
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta

from contracts.encoding import Strict
from contracts.errors import InvalidInput
from hortus.policies.language.prices import Price

OLLAMA = "ollama_chat"
OLLAMA_OPTIONS = ("num_ctx", "keep_alive", "think")
Count = Annotated[int, Meta(ge=1, le=10**9)]
Dollars = Annotated[float, Meta(ge=0, le=1000)]
ResponseFormat = Literal["json_schema", "json_object", "text"]


class ModelOptions(Strict, frozen=True, omit_defaults=True):
    """The fields of a policy URI. An option that is None is left to the provider.

    model: PROVIDER/NAME, as LiteLLM has it.
    input_cost_per_token, output_cost_per_token: dollars, instead of those of LiteLLM's price list.
    response_format: how strictly the provider is asked for JSON. None uses the strictest that it accepts.
    """

    model: str
    api_base: str | None = None
    api_version: str | None = None
    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    max_tokens: Count | None = None
    reasoning_effort: str | None = None
    response_format: ResponseFormat | None = None
    input_cost_per_token: Dollars | None = None
    output_cost_per_token: Dollars | None = None
    num_ctx: Count | None = None
    keep_alive: Annotated[str, Meta(pattern=r"^-?(0|(\d+(\.\d+)?[smh])+)$")] | None = None
    think: bool | None = None

    def __post_init__(self) -> None:
        if (self.input_cost_per_token is None) != (self.output_cost_per_token is None):
            raise bad_option("Give both input_cost_per_token and output_cost_per_token, or neither.")
        if self.api_base is not None and not _is_address(self.api_base):
            raise bad_option(
                "api_base must be a URL with no user or password, such as api_base=http://127.0.0.1:8000/v1."
            )

    def __str__(self) -> str:
        return f"ollama://{self.name}" if self.is_ollama else f"litellm://{self.model}"

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def name(self) -> str:
        return self.model.partition("/")[2]

    @property
    def is_ollama(self) -> bool:
        return self.provider == OLLAMA

    @property
    def address(self) -> str | None:
        """The server's URL for this process. None means the provider's default."""
        return self.api_base or (_ollama_address() if self.is_ollama else None)

    @property
    def own_price(self) -> Price | None:
        """The price that overrides LiteLLM's list: the one that the user gave, or zero for Ollama."""
        if self.input_cost_per_token is None or self.output_cost_per_token is None:
            return Price(0.0, 0.0) if self.is_ollama else None
        return Price(self.input_cost_per_token, self.output_cost_per_token)


def bad_option(message: str) -> InvalidInput:
    return InvalidInput("bad_policy_option", message)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_host and parts.scheme in ("http", "https") and "@" not in parts.netloc


def _ollama_address() -> str:
    """Reads OLLAMA_HOST as Ollama does: if it has no scheme, the host and the port are optional too."""
    given = (os.environ.get("OLLAMA_HOST") or os.environ.get("OLLAMA_API_BASE") or "").strip().rstrip("/")
    if "://" in given:
        return given
    host_port, slash, path = given.partition("/")
    host, colon, port = host_port.rpartition(":")
    if not colon or host_port.endswith("]"):
        host, port = host_port, "11434"
    return f"http://{host or '127.0.0.1'}:{port}{slash}{path}"
