"""Starts the inspector's web server. It runs on its own thread, leaving the main thread to worlds' code."""

import errno
import os
import secrets
import socket
import threading
from collections.abc import Callable
from ipaddress import ip_address

import uvicorn

from contracts.errors import InvalidInput
from hortus.inspector.access import Guard
from hortus.inspector.routes import application
from hortus.inspector.run_cache import RunCache


def serve(cache: RunCache, host: str, port: int, say: Callable[[str], None]) -> None:
    """Serves the inspector until Ctrl-C."""
    with _listen(host, port) as listener:
        bound, port = listener.getsockname()[:2]
        address = ip_address(bound)
        shown = socket.gethostname() if address.is_unspecified else f"[{host}]" if ":" in host else host
        token = os.environ.get("HORTUS_UI_TOKEN", "").strip() or None
        lines = [f"The inspector is at http://{shown}:{port}/ until you press Ctrl-C."]
        if token:
            lines.append("It asks for the token in HORTUS_UI_TOKEN.")
        elif not address.is_loopback:
            token = secrets.token_urlsafe(24)
            lines.append(f"Other machines can reach it, so it asks for this token: {token}")

        guarded = Guard(application(cache), name=shown, port=port, is_local=address.is_loopback, token=token)
        config = uvicorn.Config(
            guarded, log_level="error", lifespan="off", ws="none", proxy_headers=False, server_header=False
        )
        threading.Thread(target=uvicorn.Server(config).run, args=([listener],), daemon=True).start()
        say("\n".join(lines))
        cache.world_thread.work()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InvalidInput(
                "port_in_use",
                f"The port {port} is in use. Choose another with --port N, or a free one with --port 0.",
            ) from None
        raise InvalidInput(
            "cannot_listen",
            f"Cannot listen on {host}, port {port}: {error}. Give --host an address of this machine, "
            "and --port a number above 1023.",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Its connections inherit this.
    return listener
