"""The single thread in which a process imports and calls LiteLLM.

LiteLLM binds its connections and logging to one event loop, but a run's loop ends with the run. So every call is
passed to this thread's permanent loop. The slow import also happens here, where it blocks no run.
"""

import asyncio
import logging
import os
import threading
import warnings
from concurrent.futures import Future
from importlib import import_module
from typing import Any

from contracts.errors import ModelRefused
from contracts.model import Chat, Completion
from hortus.policies.language.options import ModelOptions

_started = Future[asyncio.AbstractEventLoop | str]()  # A string says why the thread could not start.
_first_caller = threading.Lock()


async def event_loop() -> asyncio.AbstractEventLoop:
    """Returns the thread's event loop. The first call starts the thread."""
    if _first_caller.acquire(blocking=False):
        _started.set_running_or_notify_cancel()  # A caller that gives up must not cancel it for the others.
        threading.Thread(target=_serve, name="hortus-litellm", daemon=True).start()
    loop = _started.result() if _started.done() else await asyncio.wrap_future(_started)
    if isinstance(loop, str):
        raise ModelRefused(
            "missing_extra",
            f"The model worker cannot import LiteLLM ({loop}). Install it where the worker runs, with "
            "pip install 'hortus[litellm]', and start the worker again.",
        )
    return loop


async def complete(model: ModelOptions, chat: Chat, *, schema: dict[str, Any], seed: int) -> Completion:
    """Sends one request on the thread. Cancelling this closes the request."""
    loop = await event_loop()
    from hortus.policies.language.request import ask  # The thread has imported it by now.

    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(ask(model, chat, schema, seed), loop))


def _serve() -> None:
    try:
        _import_quietly()
        import_module("hortus.policies.language.request")
    except Exception as error:
        _started.set_result(f"{type(error).__name__}: {error}")
        return
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda _loop, _context: None)  # Only LiteLLM's own logging tasks end here.
    _started.set_result(loop)
    loop.run_forever()


def _import_quietly() -> None:
    """Imports LiteLLM without letting it fetch a price list, read `.env` or print errors that may quote a key."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    for limit in ("AIOHTTP_CONNECTOR_LIMIT", "AIOHTTP_CONNECTOR_LIMIT_PER_HOST"):
        os.environ.setdefault(limit, "100000")  # `Limits.concurrency` is the real limit. 0 would mean 100.
    for logger in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(logger).disabled = True
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")  # They quote the reply.

    import litellm

    litellm.suppress_debug_info = True
