"""The inspector's routes. Every view serves the same HTML page, whose script looks at the path."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_type_hints

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from contracts.errors import DatabaseError, HortusError
from hortus.inspector import api
from hortus.inspector.http import query_of, refusal, reply
from hortus.inspector.run_cache import RunCache

_STATIC = Path(__file__).with_name("static")
VIEWS = ("/", "/run", "/transcript", "/agent", "/code", "/decision", "/compare", "/holds")


def application(cache: RunCache) -> Starlette:
    def route(name: str, answer: Callable[[RunCache, Any], object], method: str = "GET") -> Route:
        shape = get_type_hints(answer)["query"]

        async def respond(request: Request) -> Response:
            try:
                query = await query_of(request, shape)
                return await run_in_threadpool(lambda: reply(answer(cache, query)))
            except HortusError as error:
                return refusal(_status_of(error), error.code, str(error))

        return Route(f"/api/{name}", respond, methods=[method])

    routes = [
        *(Route(path, lambda _: FileResponse(_STATIC / "index.html")) for path in VIEWS),
        route("shell", api.shell),
        route("runs", api.runs),
        route("machinery", api.machinery),
        route("run", api.summary),
        route("code", api.code),
        route("frame", api.frame),
        route("metrics", api.metrics),
        route("events", api.event_page),
        route("agent", api.agent),
        route("decision", api.decision),
        route("difference", api.difference),
        route("report", api.report),
        route("holds", api.holds),
        route("hold", api.hold),
        route("settle", api.answer_hold, "POST"),
        route("play", api.play_turn, "POST"),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    return Starlette(routes=routes)


def _status_of(error: HortusError) -> int:
    if isinstance(error, DatabaseError):
        return 503
    return 404 if error.code.startswith("unknown_") else 400
