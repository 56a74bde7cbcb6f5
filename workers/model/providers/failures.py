"""From a provider's failure to an error that says whether to retry, or else what the user must fix.

The fields of an error's body decide where there are any. Its wording is read only where providers give nothing else.
"""

import json
import math
import re
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from contracts.errors import HortusError, ModelRefused, ModelTimeout, NetworkFailure
from workers.model.providers.options import ModelOptions
from workers.redaction import redacted

BAD_REQUEST = "bad_request"

_MAX_QUOTED_CHARS = 400
_PREFIXES = re.compile(r"^(?:(?:litellm\.)?[\w ]*(?:Error|Timeout): |\w+Exception - )+")
_KINDS = ("type", "code", "error_code", "status", "reason")
_NO_MONEY = {
    *("insufficient_quota", "credit_balance_exhausted", "project_spend_limit_exceeded", "billing_error"),
    *("organization_spend_limit_exceeded", "enforced_spend_limit_reached", "billing_hard_limit_reached"),
}
_REFUSED = {"content_filter", "content_policy_violation", "responsibleaipolicyviolation", "invalid_prompt"}
_RATES = {"rate_limit_exceeded", "rate_limit_error"}
_NO_KEY = re.compile(r"missing credentials|missing \w+ api.key|api.key.{0,30}(must be set|not valid)", re.I)
_NO_QUOTA = re.compile(
    r"insufficient.(quota|balance|credit)|credit balance|current quota, please check your plan and billing"
    r"(?!.*(per.?minute|retry in))|billing.hard.limit|budget has been exceeded|prepayment credits are depleted"
    r"|your specified (workspace )?API usage limits",
    re.I | re.S,
)
_TOO_LONG = re.compile(
    r"exceeds the (available )?context|context.length.exceeded|maximum context length|prompt is too long",
    re.I,
)
_BAD_GRAMMAR = re.compile(r"invalid JSON schema|vocabulary required for format|parse grammar", re.I)
_NO_MEMORY = re.compile(r"requires more (system |gpu )?memory|out of memory|unable to allocate", re.I)
_OVERLOADED = re.compile(r"overload|busy|capacity|high demand|slow.down", re.I)


class Failure(Exception):
    """What came in place of a reply. `status` is None if nothing did. `code` is ours, if the sender knows it."""

    def __init__(
        self,
        status: int | None,
        text: str,
        headers: Mapping[str, str] | None = None,
        *,
        was_sent: bool = True,
        proxy: str | None = None,
        code: str | None = None,
    ) -> None:
        self.text, self.was_sent, self.proxy, self.code = text[:100_000], was_sent, proxy, code
        self.headers = {name.lower(): str(value) for name, value in (headers or {}).items()}
        self.fields = fields_in(self.text)
        # A gateway may send an error with the status 200, and put the real one in its body.
        inner = (each for each in self.fields["code"] if type(each) is int and 400 <= each < 600)
        self.status = next(inner, None) if status == 200 else status

    @property
    def blames_schema(self) -> bool:
        return "schema" in self.text.lower() or "strict" in self.text.lower()

    @property
    def kinds(self) -> set[str]:
        return {str(each).lower() for name in _KINDS for each in self.fields[name]}

    @property
    def message(self) -> str:
        texts = (each for name in ("message", "error", "raw") for each in self.fields[name])
        return " ".join(each for each in texts if isinstance(each, str)) or self.text


def translate(failure: Failure, model: ModelOptions, *, has_answered: bool) -> HortusError:
    """`has_answered` tells an Ollama that is restarting from one that never started."""
    status, text = failure.status or 0, failure.text
    who = redacted(f"{model} at {model.address}" if model.address else str(model))
    if failure.proxy:
        who += f", through the proxy {urlsplit(failure.proxy).netloc.rpartition('@')[2]},"
    line = " ".join(_PREFIXES.sub("", redacted(failure.message).partition("\nTraceback")[0]).split())
    said = f"It said: {line[:_MAX_QUOTED_CHARS]}{'...' if len(line) > _MAX_QUOTED_CHARS else ''}"

    if not failure.was_sent:
        if model.is_ollama and not (has_answered or failure.proxy):
            remedy = "Start it with `ollama serve`, or say where it is with OLLAMA_HOST or ?api_base=URL."
            message = f"Ollama is not running: no answer from {who}. {remedy}"
            return ModelRefused("ollama_not_running", message)
        message = f"{who} cannot be reached. Check its address and that it is up. {line}"
        return NetworkFailure("unreachable", message.strip())
    if failure.code == "missing_extra":
        return ModelRefused(
            "missing_extra", f"{who} needs a package that the worker lacks. Install it. {said}"
        )
    if _has_no_quota(failure):
        remedy = "Add credit, raise the account's limit, or wait for its quota to be renewed."
        return ModelRefused("quota_spent", f"The account for {who} has no quota left. {remedy} {said}")
    if status == 429:
        message = f"{who} has too many requests. Lower limits.concurrency or limits.rate_per_minute. {said}"
        return NetworkFailure("rate_limited", message, retry_after_s=_retry_after_s(failure))
    if failure.code == "content_refused" or failure.kinds & _REFUSED or failure.fields["flagged_input"]:
        return ModelRefused("content_refused", f"{who} refused the prompt for its content. {said}")
    if status in (401, 403) or _NO_KEY.search(text):
        remedy = f"Set the provider's variable, such as {model.key_variable}, where the workers start."
        message = f"The key for {who} is missing or wrong. {remedy}"
        # A 401's text is left out, because it may quote a part of the key that redaction would not recognise.
        return ModelRefused("bad_credentials", f"{message} {said}" if status == 403 else message)
    if status == 404:
        pull = f"Get it with `ollama pull {model.name}`."
        remedy = pull if model.is_ollama else "Check its name, and that api_base ends as in /v1."
        return ModelRefused("unknown_model", f"There is no model {who}. {remedy} {said}")
    if status == 413 or _TOO_LONG.search(text):
        room = "a larger ?num_ctx=" if model.is_ollama else "a model with a longer context"
        remedy = f"Shorten the agent's instructions, view, history or memory, or use {room}."
        return ModelRefused("prompt_too_long", f"The prompt is too long for {who}. {remedy} {said}")
    if status == 500 and _NO_MEMORY.search(text):
        remedy = "Free some memory, or use a smaller model or context."
        return ModelRefused("model_too_large", f"{who} does not fit in its server's memory. {remedy} {said}")
    if status == 408:
        return ModelTimeout("provider_timeout", f"{who} took too long. {said}")
    if (400 <= status < 500 and status != 409) or _BAD_GRAMMAR.search(text):
        return ModelRefused(BAD_REQUEST, f"{who} refused the request. Check the URI's options. {said}")
    if status == 529 or "overloaded_error" in failure.kinds or (status == 503 and _OVERLOADED.search(text)):
        return NetworkFailure(
            "overloaded", f"{who} is overloaded. {said}", retry_after_s=_retry_after_s(failure)
        )
    return NetworkFailure("server_error", f"{who} failed. {said}", retry_after_s=_retry_after_s(failure))


def _has_no_quota(failure: Failure) -> bool:
    if failure.status == 402 or failure.kinds & _NO_MONEY:
        return True
    if quotas := failure.fields["quotaId"]:  # Gemini words all its quotas alike.
        return any("PerDay" in str(each) for each in quotas)
    return not failure.kinds & _RATES and bool(_NO_QUOTA.search(failure.text))


def fields_in(text: str) -> defaultdict[str, list[Any]]:
    """The values in the text's first JSON object, at any depth, by their keys."""
    found, waiting = defaultdict[str, list[Any]](list), []
    with suppress(ValueError, RecursionError):
        waiting.append(json.JSONDecoder().raw_decode(text, text.index("{"))[0])
    for part in waiting:
        for name, value in part.items() if isinstance(part, dict) else ():
            found[name].append(value)
        waiting += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return found


def _retry_after_s(failure: Failure) -> float:
    """The delay that the provider asks for. If it is unreadable, 0 leaves it to the backoff."""
    in_body = (str(each).removesuffix("s") for each in failure.fields["retryDelay"])
    given = failure.headers.get("retry-after", "")
    for text, unit_s in (
        (failure.headers.get("retry-after-ms", ""), 0.001),
        (given, 1),
        (next(in_body, ""), 1),
    ):
        with suppress(ValueError):
            return max(float(text) * unit_s, 0) if math.isfinite(float(text)) else 0
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(given)
        return max(date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time(), 0)
    return 0
