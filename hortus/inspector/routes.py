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
VIEWS = ("/", "/run", "/decision", "/compare", "/holds")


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
        route("runs", api.overview),
        route("run", api.summary),
        route("frame", api.frame),
        route("metrics", api.metrics),
        route("events", api.event_page),
        route("decision", api.decision),
        route("difference", api.difference),
        route("report", api.report),
        route("holds", api.holds),
        route("settle", api.answer_hold, "POST"),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    return Starlette(routes=routes)


def _status_of(error: HortusError) -> int:
    if isinstance(error, DatabaseError):
        return 503
    return 404 if error.code.startswith("unknown_") else 400
