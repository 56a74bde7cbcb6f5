"""Translates LiteLLM's exceptions into errors that say whether to retry, or else what the user must fix."""

import math
import re
import time
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime

from contracts.errors import HortusError, ModelRefused, ModelTimeout, NetworkFailure
from hortus.policies.language.options import ModelOptions
from workers.redaction import redacted

BAD_REQUEST = "bad_request"

_MAX_QUOTED_CHARS = 400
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


def translate(error: Exception, model: ModelOptions, *, has_answered: bool) -> HortusError:
    """Returns the error to raise. `has_answered` distinguishes a restarting Ollama from one that never started."""
    kind, status, text = type(error).__name__, getattr(error, "status_code", None), redacted(str(error))
    who = redacted(f"{model} at {model.address}" if model.address else str(model))
    line = " ".join(_PREFIXES.sub("", text.partition("\nTraceback")[0]).split())
    said = f"It said: {line[:_MAX_QUOTED_CHARS]}{'...' if len(line) > _MAX_QUOTED_CHARS else ''}"

    if is_unreachable(error):
        if model.is_ollama and not has_answered:
            remedy = "Start it with `ollama serve`, or say where it is with OLLAMA_HOST or ?api_base=URL."
            message = f"Ollama is not running: no answer from {who}. {remedy}"
            return ModelRefused("ollama_not_running", message)
        return NetworkFailure("unreachable", f"{who} cannot be reached. Check its address and that it is up.")
    if isinstance(error, ImportError) or "No module named" in text:
        message = f"{who} needs a package that the worker lacks. Install it. {said}"
        return ModelRefused("missing_extra", message)
    if status == 402 or _NO_QUOTA.search(text):
        return ModelRefused("quota_spent", f"The account for {who} has no quota left. Add credit. {said}")
    if status == 429:
        message = f"{who} has too many requests. Lower limits.concurrency or limits.rate_per_minute. {said}"
        return NetworkFailure("rate_limited", message, retry_after_s=_retry_after_s(error))
    if status in (401, 403) or _NO_KEY.search(text):
        variable = f"{'ollama' if model.is_ollama else model.provider}_API_KEY".upper()
        remedy = f"Set the provider's variable, such as {variable}, where the workers start."
        message = f"The key for {who} is missing or wrong. {remedy}"
        # A 401's text is left out, because it may quote a part of the key that redaction would not recognise.
        return ModelRefused("bad_credentials", f"{message} {said}" if status == 403 else message)
    if status == 404:
        pull = f"Get it with `ollama pull {model.name}`."
        remedy = pull if model.is_ollama else "Check its name and api_base."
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


def is_unreachable(error: BaseException | None) -> bool:
    """Whether the connection failed. LiteLLM reports that as status 500, so this looks at the error's causes."""
    seen = set()
    while error is not None and id(error) not in seen:
        if type(error).__name__ in ("ConnectError", "ConnectTimeout", "ClientConnectorError"):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False


def _retry_after_s(error: Exception) -> float:
    """Returns the delay in Retry-After, which holds seconds or a date. If it is unreadable, 0 leaves it to backoff."""
    headers = getattr(error, "litellm_response_headers", None) or {}
    given = next((str(value) for name, value in headers.items() if name.lower() == "retry-after"), "")
    with suppress(ValueError):
        return max(float(given), 0) if math.isfinite(float(given)) else 0
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(given)
        return max(date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time(), 0)
    return 0
