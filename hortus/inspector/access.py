"""Access control. Any web page can make a browser send requests here, so a local request is not trusted.

- The Host header must be ours, which stops DNS rebinding. An IP address cannot be rebound.
- The Origin header must be ours, and a request that changes anything must have one.
- If there is a token, the user types it into a form once, and a cookie proves it from then on.
"""

import hmac
from hashlib import sha256
from importlib.resources import files
from ipaddress import ip_address
from urllib.parse import parse_qs, quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from contracts.errors import InvalidInput
from hortus.inspector.http import body_of, refusal

_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Guard:
    """Middleware that applies these checks. `name` is our host name. `is_local` means listening on loopback."""

    def __init__(self, app: ASGIApp, *, name: str, port: int, is_local: bool, token: str | None) -> None:
        self._app, self._name, self._is_local = app, name.lower(), is_local
        self._proof = _proof_of(token) if token else None
        self._cookie = f"hortus-{port}"  # A browser keeps cookies by host, whatever the port.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope, receive)
        responder = self._check_host_and_origin(request) or await self._ask_for_token(request) or self._app
        await responder(scope, receive, send_with_headers)

    def _check_host_and_origin(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._is_ours(host):
            return refusal(
                403, "foreign_host", "This is not the inspector's name. Use the URL that it printed."
            )
        if origin is None:
            is_embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
            is_foreign = request.method not in ("GET", "HEAD") or (is_embedded and _is_api_request(request))
        else:
            is_foreign = origin not in (f"http://{host}", f"https://{host}")
        return (
            refusal(403, "foreign_origin", "Only the inspector's own pages may ask.") if is_foreign else None
        )

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in ("localhost", self._name) or ip_address(name).is_loopback or not self._is_local
        except ValueError:
            return False

    async def _ask_for_token(self, request: Request) -> Response | None:
        if self._proof is None or request.scope["path"].startswith("/static/"):
            return None
        if request.method == "POST" and not _is_api_request(request):
            return await self._sign_in(request)
        if self._is_proof(request.cookies.get(self._cookie, "")):
            return None
        if _is_api_request(request):
            return refusal(401, "no_token", "The inspector needs its token. Reload the page to give it.")
        return _form(is_retry=False)

    async def _sign_in(self, request: Request) -> Response:
        try:
            fields = parse_qs((await body_of(request)).decode(errors="replace"))
        except InvalidInput:
            fields = {}
        proof = _proof_of(fields.get("token", [""])[0].strip())
        if not self._is_proof(proof):
            return _form(is_retry=True)
        # Leading slashes are stripped, because a redirect to //name would lead to another website.
        path = quote(request.scope["path"].lstrip("/"))
        query = request.scope["query_string"].decode("latin-1")
        response = RedirectResponse(f"/{path}?{query}".removesuffix("?"), 303)
        response.set_cookie(self._cookie, proof, httponly=True, samesite="lax")
        return response

    def _is_proof(self, given: str) -> bool:
        return self._proof is not None and hmac.compare_digest(given.encode(), self._proof.encode())


def _proof_of(token: str) -> str:
    return sha256(b"hortus ui " + token.encode(errors="replace")).hexdigest()


def _is_api_request(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/api/"))


def _form(*, is_retry: bool) -> Response:
    page = (files("hortus.inspector") / "static" / "token.html").read_text(encoding="utf-8")
    return HTMLResponse(page.replace(" hidden>", ">") if is_retry else page, 401)
