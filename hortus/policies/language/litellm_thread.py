"""The one thread of a process in which LiteLLM is imported and called.

LiteLLM binds its connections and its logging to an event loop, and a run's own loop ends with the run. So
all calls cross over to a loop that lasts. The import happens there too, and blocks no run's loop.
"""

import asyncio
import logging
import os
import threading
import warnings
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, NamedTuple

from contracts.errors import ModelRefused
from contracts.model import Chat, Completion
from hortus.policies.language.options import ModelOptions


class _Gateway(NamedTuple):
    loop: asyncio.AbstractEventLoop
    ask: Callable[[ModelOptions, Chat, dict[str, Any], int], Coroutine[None, None, Completion]]


_opened = Future[_Gateway | str]()  # Text says why it could not be opened.
_first_caller = threading.Lock()


async def opened() -> _Gateway:
    if _first_caller.acquire(blocking=False):
        _opened.set_running_or_notify_cancel()  # A caller that gives up must not cancel it for the others.
        threading.Thread(target=_serve, name="hortus-litellm", daemon=True).start()
    gateway = _opened.result() if _opened.done() else await asyncio.wrap_future(_opened)
    if isinstance(gateway, str):
        raise ModelRefused(
            "missing_extra",
            f"The model worker cannot import LiteLLM ({gateway}). Install it where the worker runs, with "
            "pip install 'hortus[litellm]', and start the worker again.",
        )
    return gateway


async def complete(model: ModelOptions, chat: Chat, *, schema: dict[str, Any], seed: int) -> Completion:
    """Cancelling it closes the request."""
    gateway = await opened()
    asking = gateway.ask(model, chat, schema, seed)
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asking, gateway.loop))


def _serve() -> None:
    try:
        _import_quietly()
        from hortus.policies.language.request import ask
    except Exception as error:
        _opened.set_result(f"{type(error).__name__}: {error}")
        return
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda _loop, _context: None)  # Only LiteLLM's own logging tasks end here.
    _opened.set_result(_Gateway(loop, ask))
    loop.run_forever()


def _import_quietly() -> None:
    """Left alone it fetches a price list, reads `.env`, and prints errors that may quote a key."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    for limit in ("AIOHTTP_CONNECTOR_LIMIT", "AIOHTTP_CONNECTOR_LIMIT_PER_HOST"):
        os.environ.setdefault(limit, "100000")  # `Limits.concurrency` is the bound. With 0 it would be 100.
    for logger in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(logger).disabled = True
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")  # They quote the reply.

    import litellm

    litellm.suppress_debug_info = True
