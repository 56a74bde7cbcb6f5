"""A request of the user's own SDK as a step. Its headers are sent on, and are neither stored nor part of its key.

Failures that pass, such as a rate limit, are retried here, and a bad key or an empty account holds the run. Any
other error goes to the user's code, which may expect it. Such an error is free, so it is never replayed.
"""

import base64
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from bus.commit_plan import Commit
from contracts.encoding import encode
from contracts.errors import ModelRefused
from contracts.records import OK, Attempted, Exchange
from contracts.steps import Step
from workers.loop.task import StepTask
from workers.model import cache
from workers.model.outside import Outside, Response
from workers.model.providers import failures, prices, sdk_replies
from workers.model.providers.failures import Failure
from workers.model.providers.options import ModelOptions, Price
from workers.model.providers.usage import Usage
from workers.model.steps import Steps, require_small
from workers.redaction import environment_secrets, redacted, redacted_json, without_keys

_SECRET_NAME = re.compile("auth|key|token|secret|cookie|sig", re.IGNORECASE)
_SHORTEST_KEY = 16  # A shorter one is a placeholder for a local server, and may be an ordinary word.
_NOT_SENT_ON = {"host", "content-length", "accept-encoding", "connection", "transfer-encoding"}
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ONLY_COUNTING = ("/messages/count_tokens", "/responses/input_tokens")
_OF_MODELS = (
    "/completions",
    "/responses",
    "/v1/messages",
    "/embeddings",
    "/api/chat",
    "/api/generate",
    "/api/embed",
    *_ONLY_COUNTING,
)
_BINARY = ";base64"
_HOW_TO_PRICE = (
    "Give it in dollars, as in turn.http_client(input_cost_per_token=2e-6, output_cost_per_token=8e-6), or use "
    "limits.tokens instead."
)


class Reply(NamedTuple):
    status: int
    content_type: str
    body: bytes


class _Endpoint(ModelOptions, frozen=True):
    def __str__(self) -> str:
        return self.name or "The server"

    @property
    def key_variable(self) -> str:
        return "ANTHROPIC_API_KEY" if self.is_claude else "OPENAI_API_KEY"


class SdkRequest:
    def __init__(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes, price: Price | None
    ) -> None:
        self.method, self.body = method, require_small(body, "The request")
        self.headers = {name: text for name, text in headers.items() if name not in _NOT_SENT_ON}
        # The client has made a header of a user and a password in the URL, and aiohttp refuses to get both.
        parts = urlsplit(url)
        parts = parts._replace(netloc=parts.netloc.rpartition("@")[2])
        self.url = url = parts.geturl()
        given = (*self.headers.items(), *parse_qsl(parts.query))
        keys = (
            text.rpartition(" ")[2]
            for name, text in given
            if len(text) >= _SHORTEST_KEY and _SECRET_NAME.search(name)
        )
        self.secrets = [*(key for key in keys if len(key) >= _SHORTEST_KEY), *environment_secrets().values()]
        self.place, self.path = redacted(f"{method} {url}", self.secrets), parts.path
        try:
            self.fields = _FIELDS.decode(body)
        except (msgspec.DecodeError, RecursionError):
            self.fields = {"bytes": msgspec.Raw(b"%d" % len(body))} if body else {}
        name = bytes(self.fields.get("model", b"")).strip(b'"').decode(errors="replace")[:200]
        address = f"{parts.scheme}://{parts.netloc}{parts.path}"
        self.model = _Endpoint(f"openai/{name}", api_base=address, is_direct=True)
        if price:
            self.model = replace(self.model, input_cost_per_token=price[0], output_cost_per_token=price[1])

    @property
    def content(self) -> bytes:
        """The body, without the random boundary that a form has."""
        boundary = self.headers.get("content-type", "").partition("boundary=")[2]
        return self.body.replace(boundary.encode(), b"") if boundary else self.body

    @property
    def hides_usage(self) -> bool:
        """A streamed chat tells its usage only if it is asked to."""
        is_stream = self.path.endswith("/completions") and bytes(self.fields.get("stream", b"")) == b"true"
        return is_stream and bytes(self.stream_options.get("include_usage", b"")) != b"true"

    @property
    def stream_options(self) -> dict[str, msgspec.Raw]:
        try:
            return _FIELDS.decode(self.fields.get("stream_options", b""))
        except msgspec.DecodeError:
            return {}

    @property
    def is_to_a_model(self) -> bool:
        """A shop's API may have a field `model` too."""
        return bool(self.model.name) and self.path.endswith(_OF_MODELS)

    @property
    def may_be_billed(self) -> bool:
        return self.method == "POST" and not self.path.endswith(_ONLY_COUNTING)


async def respond(steps: Steps, outside: Outside, request: SdkRequest) -> Reply:
    key = steps.key("http", request.place, request.content)
    is_post = request.method == "POST"
    cache_key = cache.request_key(steps, encode(request.place), request.content) if is_post else UNSET
    if record := steps.replayed(key):
        assert record.step and record.exchange
        return _as_it_came(record.step, record.exchange)
    found = await cache.cached(steps, cache_key, request.place)
    if not found and steps.task.run.header.limits.usd is not None and request.model.name:
        await steps.hold_on_error(partial(_require_price, request.model))
    stored = steps.texts.stored(request.fields, partial(redacted_json, secrets=request.secrets))
    if isinstance(found, Attempted) and found.step:
        step = StepTask.of(steps.task, about := replace(found.step, key=key, input=stored))
        await steps.record(step, Commit([step.attempt(OK, None, exchange=(copy := cache.copy_of(found)))]))
        return _as_it_came(about, copy)
    about = Step(key=key, kind="http", name=request.place, model=request.model.name, input=stored)
    replies: list[Reply] = []
    await steps.call(partial(_send, steps, outside, request, cache_key, replies), about)
    return replies[-1]


async def _send(
    steps: Steps,
    outside: Outside,
    request: SdkRequest,
    cache_key: cache.RequestKey,
    replies: list[Reply],
    step: StepTask,
) -> Commit:
    send = partial(outside.send, steps.turn, request.method, request.url, request.headers)
    try:
        status, headers, body = await (
            _with_usage(send, request) if request.hides_usage else send(request.body)
        )
    except Failure as failure:
        raise failures.translate(failure, request.model, has_answered=True) from None
    content_type, text = _as_text(headers.get("Content-Type", ""), body, request.secrets)
    read = sdk_replies.read(text, is_stream="event-stream" in content_type)
    # What is only fetched may tell of an error that is long past, and asking again would not change that.
    if not 200 <= status < 300 or (read.error and request.may_be_billed):
        error = failures.translate(
            Failure(status, read.error or text, headers), request.model, has_answered=True
        )
        if not isinstance(error, ModelRefused) or error.code in ("bad_credentials", "quota_spent"):
            raise error
        # The SDK quotes this in its error, which is stored if the policy does not catch it. So it has no key either.
        replies.append(_reply(status, content_type, text))
        return Commit([step.attempt(error.error_class, error.code, f"Status {status}: {text}")])
    usage, model = _usage(steps, request, read), _model(steps, request, read)
    exchange = Exchange(
        system=None,
        chat=[],
        reply=sdk_replies.without_usage(text) if request.hides_usage else text,
        tokens_in=usage.tokens_in,
        tokens_out=usage.tokens_out,
        cost_usd=prices.cost_usd(model, **usage._asdict()),
        # Any other request may be to a tool, for which the cache must never answer.
        request=cache_key if request.is_to_a_model or read.usage else UNSET,
    )
    assert step.about
    step.about = replace(step.about, model=model.name, status=status, content_type=content_type)
    replies.append(_as_it_came(step.about, exchange))
    return Commit([step.attempt(OK, None, exchange=exchange)])


def _usage(steps: Steps, request: SdkRequest, read: sdk_replies.Read) -> Usage:
    if not request.may_be_billed:
        return sdk_replies.FREE if read.usage is None or read.is_paid_when_made else read.usage
    if read.usage is None:
        steps.warn(
            "usage",
            f"The replies to {request.place} tell no usage that Hortus can read. Their tokens are estimated, at "
            "one for four bytes, so costs and limits are only approximate.",
        )
    return read.usage or sdk_replies.estimate(request.body, read)


def _model(steps: Steps, request: SdkRequest, read: sdk_replies.Read) -> ModelOptions:
    """A request names no model if its URL or a stored prompt does. Then only the reply can tell the price."""
    if request.model.name:
        return request.model
    model = replace(request.model, model=f"openai/{redacted(read.model)}")
    if steps.task.run.header.limits.usd is not None and request.may_be_billed and not prices.is_known(model):
        steps.warn(
            "price",
            f"limits.usd cannot see what {request.place} costs, since it names no model with a known price. "
            f"{_HOW_TO_PRICE}",
        )
    return model


async def _with_usage(send: Callable[[bytes], Awaitable[Response]], request: SdkRequest) -> Response:
    """A server that does not know the option refuses it, which is free."""
    options = request.stream_options | {"include_usage": True}
    status, headers, body = await send(encode(request.fields | {"stream_options": options}))
    return (
        await send(request.body)
        if status in (400, 422) and b"stream_options" in body
        else (status, headers, body)
    )


def _require_price(model: ModelOptions) -> None:
    if not prices.is_known(model):
        raise ModelRefused(
            "unknown_price",
            f"limits.usd cannot be kept, since the price of {model} is not known. {_HOW_TO_PRICE}",
        )


def _as_text(content_type: str, body: bytes, secrets: Collection[str]) -> tuple[str, str]:
    try:
        return content_type, without_keys(require_small(body, "The reply").decode(), secrets)
    except UnicodeError:
        return content_type + _BINARY, base64.b64encode(body).decode()


def _as_it_came(about: Step, exchange: Exchange) -> Reply:
    return _reply(about.status, about.content_type, exchange.reply)


def _reply(status: int, content_type: str, text: str) -> Reply:
    body = base64.b64decode(text) if content_type.endswith(_BINARY) else text.encode()
    return Reply(status, content_type.removesuffix(_BINARY), body)
