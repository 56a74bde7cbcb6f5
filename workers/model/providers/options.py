"""The options of a language-model policy: which model to call, at what address, and with which settings."""

import os
import re
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlencode, urlsplit

from msgspec import Meta, to_builtins

from contracts.encoding import Strict
from contracts.errors import InvalidInput

OLLAMA = "ollama_chat"
OLLAMA_OPTIONS = ("num_ctx", "keep_alive", "think")
Count = Annotated[int, Meta(ge=1, le=10**9)]
Dollars = Annotated[float, Meta(ge=0, le=1000)]
ResponseFormat = Literal["json_schema", "json_object", "text"]
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "default", "disable")
OPENAI = "https://api.openai.com/v1"


class Price(NamedTuple):
    """Dollars per token."""

    token_in: float
    token_out: float

    def of(self, *, tokens_in: int, tokens_out: int) -> float:
        return tokens_in * self.token_in + tokens_out * self.token_out


class ModelOptions(Strict, frozen=True, omit_defaults=True):
    """The fields of a policy URI. An option that is None is left to the provider.

    model: PROVIDER/NAME, as LiteLLM has it.
    is_direct: it is an `openai://`, which needs no LiteLLM.
    base_model: the model behind a deployment that has a name of its own.
    input_cost_per_token, output_cost_per_token: dollars, instead of those of a price list.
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
    api_key_env: str | None = None
    base_model: str | None = None
    is_direct: bool = False

    def __post_init__(self) -> None:
        if (self.input_cost_per_token is None) != (self.output_cost_per_token is None):
            raise bad_option("Give both input_cost_per_token and output_cost_per_token, or neither.")
        if self.api_key_env is not None and not re.fullmatch("[A-Z_][A-Z0-9_]*", self.api_key_env):
            raise bad_option(
                "api_key_env is the name of an environment variable, in capitals, and not the key itself. "
                "Write it as in api_key_env=OPENROUTER_API_KEY."
            )
        if self.api_base is not None and not _is_address(self.api_base):
            raise bad_option(
                "api_base must be a URL with no user or password, such as api_base=http://127.0.0.1:8000/v1."
            )

    def __str__(self) -> str:
        if self.is_ollama or self.is_direct:
            return f"{'ollama' if self.is_ollama else 'openai'}://{self.name}"
        return f"litellm://{self.model}"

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
        if self.api_base or not (self.is_ollama or self.is_direct):
            return self.api_base
        return _ollama_address() if self.is_ollama else os.environ.get("OPENAI_BASE_URL") or OPENAI

    @property
    def uri(self) -> str:
        """With its options, which its text leaves out."""
        given = {name: it for name, it in to_builtins(self).items() if name not in ("model", "is_direct")}
        query = urlencode({name: str(it).lower() if type(it) is bool else it for name, it in given.items()})
        return f"{self}?{query}" if query else str(self)

    @property
    def identity(self) -> tuple[object, ...]:
        """What decides its replies. A key and a price do not."""
        sampling = self.temperature, self.top_p, self.max_tokens, self.reasoning_effort, self.think
        return self.model, self.address, self.api_version, self.response_format, self.num_ctx, *sampling

    @property
    def key_variable(self) -> str:
        return self.api_key_env or f"{'ollama' if self.is_ollama else self.provider}_API_KEY".upper()

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()

    @property
    def is_claude(self) -> bool:
        return self.provider == "anthropic" or (
            not self.is_ollama and "claude" in (self.base_model or self.name)
        )

    @property
    def own_price(self) -> Price | None:
        """The price that overrides any list: the one that the user gave, or zero for Ollama."""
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
    given = os.environ.get("OLLAMA_HOST") or os.environ.get("OLLAMA_API_BASE") or ""
    given = given.strip().strip("'\"").strip().rstrip("/")
    if "://" in given or given == "ollama.com":
        return given if "://" in given else f"https://{given}"
    host_port, slash, path = given.partition("/")
    if host_port.count(":") > 1 and "[" not in host_port:
        host_port = f"[{host_port}]"
    host, colon, port = host_port.rpartition(":")
    if not colon or host_port.endswith("]"):
        host, port = host_port, ""
    is_valid = port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 2**16
    return f"http://{host or '127.0.0.1'}:{port if is_valid else 11434}{slash}{path}"
