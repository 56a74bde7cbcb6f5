"""From what LiteLLM raises to an error that says whether to ask again, and else what a person must do."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime

from contracts.errors import HortusError, ModelRefused, ModelTimeout, NetworkFailure
from hortus.policies.language.options import ModelOptions
from workers.redaction import redacted

BAD_REQUEST = "bad_request"

_MOST_QUOTED_CHARS = 400
_PREFIXES = re.compile(r"^(?:(?:litellm\.)?[\w ]*(?:Error|Timeout): |\w+Exception - )+")
_NO_KEY = re.compile(r"missing credentials|missing \w+ api.key|api.key.{0,30}(must be set|not valid)", re.I)
_NO_QUOTA = re.compile(
    r"insufficient.(quota|balance|credit)|credit balance|current quota, please check your plan and billing"
    r"(?!.*(per.?minute|retry in))|billing.hard.limit|budget has been exceeded",
    re.I | re.S,
)
_TOO_LONG = re.compile(
    r"exceeds the (available )?context|context.length.exceeded|maximum context length", re.I
)
_BAD_GRAMMAR = re.compile(r"invalid JSON schema|vocabulary required for format|parse grammar", re.I)


def explained(error: Exception, model: ModelOptions, *, has_answered: bool) -> HortusError:
    """`has_answered` tells an Ollama that is restarting from one that was never started."""
    kind, status, text = type(error).__name__, getattr(error, "status_code", None), redacted(str(error))
    who = redacted(f"{model} at {model.address}" if model.address else str(model))
    said = f"It said: {_quoted(text)}"

    if is_unreachable(error):
        if model.is_ollama and not has_answered:
            remedy = "Start it with `ollama serve`, or say where it is with OLLAMA_HOST or ?api_base=URL."
            return ModelRefused(
                "ollama_not_running", f"Ollama is not running: no answer from {who}. {remedy}"
            )
        return NetworkFailure("unreachable", f"{who} cannot be reached. Check its address and that it is up.")
    if isinstance(error, ImportError) or "No module named" in text:
        return ModelRefused(
            "missing_extra", f"{who} needs a package that the worker lacks. Install it. {said}"
        )
    if status == 402 or _NO_QUOTA.search(text):
        return ModelRefused("quota_spent", f"The account for {who} has no quota left. Add credit. {said}")
    if status == 429:
        message = f"{who} has too many requests. Lower limits.concurrency or limits.rate_per_minute. {said}"
        return NetworkFailure("rate_limited", message, retry_after_s=_retry_after_s(error))
    if status in (401, 403) or _NO_KEY.search(text):
        variable = f"{'ollama' if model.is_ollama else model.provider}_API_KEY".upper()
        remedy = f"Set the provider's variable, such as {variable}, where the workers start."
        message = f"The key for {who} is missing or wrong. {remedy}"
        # What a 401 says is mostly the key, and perhaps in a part that is not known for one.
        return ModelRefused("bad_credentials", f"{message} {said}" if status == 403 else message)
    if status == 404:
        remedy = (
            f"Get it with `ollama pull {model.name}`." if model.is_ollama else "Check its name and api_base."
        )
        return ModelRefused("unknown_model", f"There is no model {who}. {remedy} {said}")
    if status == 413 or kind == "ContextWindowExceededError" or _TOO_LONG.search(text):
        room = "a larger ?num_ctx=" if model.is_ollama else "a model with a longer context"
        remedy = f"Shorten the agent's instructions, view, history or memory, or use {room}."
        return ModelRefused("prompt_too_long", f"The prompt is too long for {who}. {remedy} {said}")
    if kind == "ContentPolicyViolationError":
        return ModelRefused("content_refused", f"{who} refused the prompt for its content. Change it. {said}")
    if status == 408 or kind == "Timeout":
        return ModelTimeout("provider_timeout", f"{who} took too long. {said}")
    if (isinstance(status, int) and 400 <= status < 500 and status != 409) or _BAD_GRAMMAR.search(text):
        return ModelRefused(BAD_REQUEST, f"{who} refused the request. Check the URI's options. {said}")
    return NetworkFailure("server_error", f"{who} failed. {said}", retry_after_s=_retry_after_s(error))


def is_unreachable(error: Exception) -> bool:
    """LiteLLM gives a refused connection the status 500, so only its causes tell the two apart."""
    return any(
        type(cause).__name__ in ("ConnectError", "ConnectTimeout", "ClientConnectorError")
        for cause in _chain(error)
    )


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        yield error
        seen.add(id(error))
        error = error.__cause__ or error.__context__


def _quoted(text: str) -> str:
    line = " ".join(_PREFIXES.sub("", text.partition("\nTraceback")[0]).split())
    return line if len(line) <= _MOST_QUOTED_CHARS else f"{line[:_MOST_QUOTED_CHARS]}..."


def _retry_after_s(error: Exception) -> float:
    """Retry-After has seconds or a date. One that cannot be read leaves it to the backoff."""
    headers = getattr(error, "litellm_response_headers", None) or {}
    given = next((str(value) for name, value in headers.items() if name.lower() == "retry-after"), "")
    with suppress(ValueError):
        return max(float(given), 0) if math.isfinite(float(given)) else 0
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(given)
        return max(date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time(), 0)
    return 0
