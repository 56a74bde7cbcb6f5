"""The process's one pool of HTTP connections, and the thread whose event loop it belongs to.

A run's own loop ends with the run. This one lasts, so connections pass from one run to the next.
"""

import asyncio
import atexit
import ipaddress
import os
import resource
import threading
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from workers.model.handoff import run_on

T = TypeVar("T")

_PROXY_VARIABLES = ("http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY")
_MOST_FILES = 65_536
_FILES_FOR_OTHERS = 128

_starting = threading.Lock()


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class NoResponse(Exception):
    """`was_sent` is False if no connection could be made."""

    def __init__(self, reason: str, *, was_sent: bool) -> None:
        super().__init__(reason)
        self.was_sent = was_sent


async def send(
    method: str, url: str, headers: Mapping[str, str], body: bytes, *, proxy: str | None
) -> Response:
    """It has no timeout of its own. Cancelling it closes the connection."""
    return await on_its_thread(_send(method, url, headers, body, proxy))


async def on_its_thread(job: Coroutine[Any, Any, T]) -> T:
    with _starting:
        loop = _loop()
    return await run_on(loop, job)


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names. This machine itself is never reached through one."""
    return _proxy_for(url, *map(os.environ.get, _PROXY_VARIABLES))


@lru_cache(maxsize=256)
def _proxy_for(url: str, *_settings: str | None) -> str | None:
    """Looking it up is slow, so that is done again only when the settings have changed."""
    parts = urlsplit(url)
    if is_loopback(parts.hostname or "") or not (proxy := getproxies().get(parts.scheme)):
        return None
    return None if proxy_bypass(parts.netloc) else proxy if "://" in proxy else f"http://{proxy}"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return (address := ipaddress.ip_address(host)).is_loopback or address.is_unspecified
    return host == "localhost" or host.endswith(".localhost")


async def _send(
    method: str, url: str, headers: Mapping[str, str], body: bytes, proxy: str | None
) -> Response:
    try:
        async with _session().request(
            method, url, data=body or None, headers=headers, proxy=proxy
        ) as response:
            return Response(response.status, response.headers, await response.read())
    except aiohttp.ClientHttpProxyError as error:  # Its own text would have the proxy's password.
        raise NoResponse(f"The proxy answered {error.status}", was_sent=False) from None
    except (aiohttp.ClientError, OSError) as error:
        was_sent = not isinstance(error, aiohttp.ClientConnectorError | aiohttp.InvalidURL)
        raise NoResponse(str(error) or type(error).__name__, was_sent=was_sent) from None


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda _loop, _context: None)  # Only LiteLLM's own logging tasks end here.
    threading.Thread(target=loop.run_forever, name="hortus-http", daemon=True).start()
    return loop


@cache
def _session() -> aiohttp.ClientSession:
    """`Limits.concurrency` is the real limit. Past the limit on open files, a request waits for a connection."""
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=_allow_many_files() - _FILES_FOR_OTHERS),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
    )
    atexit.register(lambda: asyncio.run_coroutine_threadsafe(session.close(), _loop()).result(5))
    return session


def _allow_many_files() -> int:
    """Many systems start a process with room for 1,024, or for 256. Returns the new limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (_MOST_FILES, hard, 10_240):
        with suppress(ValueError, OSError):
            if soft < wanted <= _MOST_FILES:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return wanted
    return max(soft, 2 * _FILES_FOR_OTHERS)
