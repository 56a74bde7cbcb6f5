"""Requests through LiteLLM. It binds its connections to one event loop, so it runs on the HTTP client's thread."""

import asyncio
import logging
import os
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

import msgspec

from contracts.errors import ModelRefused
from contracts.model import Chat, Completion
from workers.model import http_client
from workers.model.providers import direct, openai
from workers.model.providers.failures import Failure, fields_in
from workers.model.providers.options import ModelOptions

_PASSED_ON = ("api_version", "temperature", "top_p", "max_tokens", "reasoning_effort", "base_model")
_NO_TIMEOUT_S = 10**6  # The caller enforces `call_timeout_s`.
_NOT_CONNECTED = {"ConnectError", "ConnectTimeout", "ClientConnectorError", "ProxyError"}
_STATUS_OF = {"ContextWindowExceededError": 413, "Timeout": 408}

_library = Future[Any]()  # A text says why it could not be imported.
_first_caller = threading.Lock()


async def imported() -> Any:
    """The library. Importing it takes seconds, so a thread does that, and no run is blocked."""
    if _first_caller.acquire(blocking=False):
        _library.set_running_or_notify_cancel()  # A caller that gives up must not cancel it for the others.
        threading.Thread(target=_import_quietly, daemon=True).start()
    library = _library.result() if _library.done() else await asyncio.wrap_future(_library)
    if isinstance(library, str):
        raise ModelRefused(
            "missing_extra",
            f"The model worker cannot import LiteLLM ({library}). Install it where the worker runs, with "
            "pip install 'hortus[litellm]', and start the worker again.",
        )
    return library


async def send(model: ModelOptions, chat: Chat, form: msgspec.Raw | None, seed: int | None) -> Completion:
    litellm, originals = await imported(), list[Any]()
    if model.api_key_env and not model.key:
        raise Failure(401, "")
    _bypass_proxy_if_local(model.address)
    messages = [dict(message) for message in (openai.cached(chat) if model.is_claude else chat)]
    try:
        response = await http_client.on_its_thread(
            litellm.acompletion(
                messages=messages,
                response_format=form and msgspec.json.decode(form),
                seed=seed,
                logger_fn=lambda details: originals.append(details.get("original_response")),
                **_options(model),
            )
        )
    except Exception as error:
        raise _failure(error, model) from None
    reply = msgspec.convert(response.model_dump(), openai.Reply)
    if reply.choices:
        reply.choices[0].native_finish_reason = _native_end(response, originals)
    # LiteLLM's own figure allows for cached tokens and price tiers, so it is preferred to its list.
    return openai.completion(reply, model, chat, response._hidden_params.get("response_cost") or None)


async def embed(model: ModelOptions, texts: list[str]) -> tuple[list[list[float]], object]:
    litellm = await imported()
    _bypass_proxy_if_local(model.address)
    try:
        response = await http_client.on_its_thread(litellm.aembedding(input=texts, **_options(model)))
    except Exception as error:
        raise _failure(error, model) from None
    return msgspec.convert(response.model_dump(), openai.Vectors).unpacked()


def _options(model: ModelOptions) -> dict[str, Any]:
    options = {name: getattr(model, name) for name in _PASSED_ON}
    options |= {"model": model.model, "api_base": model.address, "timeout": _NO_TIMEOUT_S}
    options |= {"max_retries": 0, "drop_params": True}  # Not every provider takes a seed or a format.
    if model.api_key_env or (model.provider == "openai" and model.api_base):
        options["api_key"] = model.key or "none"  # A local server may need no key, but the client insists.
    return direct.without_none(options)


def _native_end(response: Any, originals: list[Any]) -> str | None:
    """Why the reply ended, in the provider's own word. LiteLLM has only a few words for that."""
    if response.choices[0].finish_reason == "content_filter":
        fields = fields_in(next((each for each in reversed(originals) if isinstance(each, str)), ""))
        if words := [*fields["stop_reason"], *fields["blockReason"], *fields["finishReason"]]:
            return str(words[0])
    return (getattr(response.choices[0], "provider_specific_fields", None) or {}).get("native_finish_reason")


def _failure(error: Exception, model: ModelOptions) -> Failure:
    """LiteLLM changes statuses and drops fields, so this looks among the causes for the provider's own answer."""
    causes, proxy = list(_causes(error)), http_client.proxy_for(model.address or "https://provider")
    if not _NOT_CONNECTED.isdisjoint(type(each).__name__ for each in causes):
        return Failure(None, "", was_sent=False, proxy=proxy)
    if isinstance(error, ImportError) or "No module named" in str(error):
        return Failure(None, str(error), code="missing_extra")
    kind = type(error).__name__
    code = "content_refused" if kind == "ContentPolicyViolationError" else None
    for response in filter(None, (getattr(each, "response", None) for each in reversed(causes))):
        with suppress(Exception):
            if response.status_code >= 400 and response.text:
                status = _STATUS_OF.get(kind, response.status_code)
                return Failure(status, response.text, response.headers, proxy=proxy, code=code)
    status, headers = getattr(error, "status_code", None), getattr(error, "litellm_response_headers", None)
    return Failure(_STATUS_OF.get(kind, status), str(error), headers or {}, proxy=proxy, code=code)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _bypass_proxy_if_local(address: str | None) -> None:
    """LiteLLM's clients read only the environment."""
    host, proxies = urlsplit(address or "").hostname or "", getproxies()
    listed = proxies.pop("no", "").split(",")
    if proxies and http_client.is_loopback(host) and not {host, "*"} & set(listed):
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, [*listed, host]))


def _import_quietly() -> None:
    """Imports LiteLLM without letting it fetch any file, read `.env` or print errors that may quote a key."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = os.environ["LITELLM_OFFLINE_MODE"] = "true"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    for limit in ("AIOHTTP_CONNECTOR_LIMIT", "AIOHTTP_CONNECTOR_LIMIT_PER_HOST"):
        os.environ.setdefault(limit, "100000")  # `Limits.concurrency` is the real limit. 0 would mean 100.
    for logger in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(logger).disabled = True
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")  # They quote the reply.
    try:
        import litellm
    except Exception as error:
        _library.set_result(f"{type(error).__name__}: {error}")
    else:
        litellm.suppress_debug_info = True
        _library.set_result(litellm)
