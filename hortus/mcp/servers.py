"""The address of an MCP server. Runs store it, so it holds the names of secret variables and never their values."""

import os
import re
import shlex
from importlib import import_module
from typing import Any
from urllib.parse import unquote

from contracts.encoding import Strict
from contracts.errors import InvalidInput
from workers.redaction import redacted

_KEY = r"[\w.-]*(?:key|token|secret|password|passwd|credentials?|auth|authorization)"
_HAS_KEY = re.compile(rf"(?:^|[\s?&;#]){_KEY}=|\s--{_KEY}\s+[^\s-]|^https?://[^/?#]*@", re.IGNORECASE)
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*|[a-z_]+")


class Server(Strict, frozen=True):
    """See `hortus.mcp.tools`."""

    command: tuple[str, ...]
    env: tuple[str, ...]
    url: str | None
    token_env: str | None

    def __post_init__(self) -> None:
        if bool(self.command) == (self.url is not None):
            raise _mistake("Give an MCP server's command or its url, and not both.")
        if (self.env and self.url) or (self.token_env and self.command):
            raise _mistake("env goes with a command, and token_env with a url.")
        if self.url is not None and not re.match(r"https?://[^\s/]\S*$", str(self.url)):
            raise _mistake("An MCP server's url is like https://example.com/mcp.")
        for name in filter(None, (*self.env, self.token_env)):
            if not _VARIABLE.fullmatch(str(name)):
                raise _mistake("env and token_env take the names of environment variables, not their values.")

    def __str__(self) -> str:
        return f"The MCP server `{self.url or shlex.join(self.command)}`"

    def refuse_secrets(self) -> None:
        address = unquote(self.url) if self.url else " ".join(self.command)
        if _HAS_KEY.search(address) or redacted(address) != address:
            raise InvalidInput(
                "secret_in_uri",
                "An MCP server's command or url holds a key or a password, and both are stored with the run. "
                "Put it in an environment variable, and name that in env or token_env.",
            )

    def variable(self, name: str) -> str:
        if name not in os.environ:
            raise LookupError(f"the environment variable {name} is not set")
        return os.environ[name]

    def without_token(self, value: Any) -> Any:
        """Removes the token from a JSON value. Ordinary redaction misses it if its variable has a plain name."""
        if isinstance(value, dict):
            return {self.without_token(key): self.without_token(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.without_token(item) for item in value]
        token = os.environ.get(self.token_env or "", "").strip()
        return value.replace(token, "[redacted]") if token and isinstance(value, str) else value


def string_tuple(given: object, what: str) -> tuple[str, ...]:
    if isinstance(given, list | tuple) and all(isinstance(word, str | os.PathLike) for word in given):
        return tuple(map(os.fspath, given))
    raise _mistake(f'{what} takes a list of strings, as in {what}=["one", "two"].')


def require_sdk() -> None:
    try:
        import_module("mcp.client")
    except ImportError as error:
        raise InvalidInput(
            "missing_extra", f"MCP tools need the MCP SDK ({error}). Install it: pip install 'hortus[mcp]'"
        ) from None


def _mistake(message: str) -> InvalidInput:
    return InvalidInput("invalid_tool", message)
