"""A language model that says what a test tells it to, on loopback, in the dialect of one provider.

with closing(ScriptedModel("ollama")) as model:
    model.script(Failure(429), "no JSON", decision("move", dx=1, dy=0))  # The last one repeats.
    project.run("play navigation", f"policy_uri={model.uri()}")
    assert len(model.requests) == ...
"""

import json
import os
import re
import socket
import threading
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from urllib.parse import urlencode
from uuid import uuid4

import pytest

from hortus.testing import dialects
from tests.support.waiting import wait_until

DIALECTS = ("openai", "ollama", "litellm")  # The last is OpenAI's, through LiteLLM.
THROUGH_LITELLM = {
    "litellm": "openai",
    "anthropic": "anthropic",
    "gemini": "gemini",
    "azure": "azure",
    "deepseek": "deepseek",
}


def require(is_there, reason):
    """Skip a test that lacks something. In CI all is installed, so there it fails."""
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_litellm():
    require(find_spec("litellm"), "It needs LiteLLM: pip install 'hortus[litellm]'")


def require_agent_libraries(*modules):
    for module in modules:
        require(find_spec(module), f"It needs {module}: pip install 'hortus[test-agents]'")


def decision(action="wait", /, **arguments):
    """The text of a valid reply."""
    return json.dumps({"goal": "Get on", "reason": "It is time", "action": action, "arguments": arguments})


@dataclass
class Reply:
    """`tool_calls` has pairs of a name and its arguments. With `tokens_in=None` it tells no usage.

    end: why it ended, in the provider's word. `message` and `usage` have further fields of OpenAI's dialect.
    """

    text: str = ""
    reasoning: str = ""
    tool_calls: tuple = ()
    is_cut_off: bool = False
    tokens_in: int | None = 100
    tokens_out: int = 20
    end: str = ""
    message: dict = field(default_factory=dict)
    usage: dict = field(default_factory=dict)


@dataclass
class Failure:
    """`message` is a text, or else the whole body."""

    status: int
    message: str | dict = "It went wrong."
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A body that is sent as it is, with the status 200."""

    body: bytes | dict


@dataclass
class Said:
    """A reply to an SDK, in the dialect of its request, and streamed if that asks for it.

    With a `tool`, `text` has the arguments of a call to it.
    """

    text: str = ""
    tool: str = ""
    tokens_in: int = 100
    tokens_out: int = 20


SILENCE = object()  # No answer, until the client gives up.
HANG_UP = object()


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def chat(self):
        return self.body["messages"]

    @property
    def key(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ")

    @property
    def seed(self):
        return self.body.get("options", self.body).get("seed")

    @property
    def schema(self):
        return self.body.get("format") or self.body.get("response_format", {}).get("json_schema", {}).get(
            "schema"
        )

    @property
    def turn(self):
        """The agent and the tick, from the built-in prompt."""
        actor_id, tick = re.match(r'You are "(.*?)"\. This is tick (\d+)', self.chat[1]["content"]).groups()
        return actor_id, int(tick)


class ScriptedModel:
    """An answer is a text, Reply, Failure, Raw, SILENCE or HANG_UP, or a function from a Request to one.

    requests: those for a chat, as they came. strays: the paths of all others.
    in_flight, most_in_flight: how many chats wait for their answer, now and at the most.
    """

    def __init__(self, dialect="openai"):
        self.dialect = dialect
        self.requests, self.strays = [], []
        self.in_flight = self.most_in_flight = 0
        self._answers, self._is_held = [decision()], None
        self._changed = threading.Condition()
        self._server, self.port = None, 0
        self.start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def uri(self, name="scripted", **options):
        if self.dialect == "ollama":
            return f"ollama://{name}?{urlencode({'api_base': self.url, **options}, safe=':/')}"
        scheme = "openai://" if self.dialect == "openai" else f"litellm://{THROUGH_LITELLM[self.dialect]}/"
        address = self.url if self.dialect in ("anthropic", "azure") else f"{self.url}/v1"
        return f"{scheme}{name}?{urlencode({'api_base': address, **options}, safe=':/')}"

    @property
    def key_variable(self):
        return f"{THROUGH_LITELLM.get(self.dialect, self.dialect).upper()}_API_KEY"

    def script(self, *answers):
        """The next requests get these answers in order, and the last one repeats."""
        with self._changed:
            self._answers = list(answers)

    def hold(self, is_held=lambda request: True):
        """Keep these requests waiting until `release`."""
        with self._changed:
            self._is_held = is_held
            self._changed.notify_all()

    def release(self):
        self.hold(None)

    def wait_for_in_flight(self, count):
        wait_until(lambda: self.in_flight >= count, f"{count} requests are in flight")

    def start(self):
        """After `close`, it comes back on the same port."""
        self._server = _Server(self)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        if server := self._server:
            self._server = None
            server.shutdown()
            server.server_close()
            for connection in list(server.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            self.release()

    def answer(self, request):
        with self._changed:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            self._changed.wait_for(lambda: not (self._is_held and self._is_held(request)))
            answer = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        try:
            answer = answer(request) if callable(answer) else answer
        finally:
            with self._changed:
                self.in_flight -= 1
        return Reply(answer) if isinstance(answer, str) else answer


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, model):
        self.model, self.connections = model, set()
        super().__init__(("127.0.0.1", model.port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):  # Tests kill clients.
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(body) < length:
            raise ConnectionError
        path = self.path.partition("?")[0]
        if not (write := next((write for end, write in _WRITERS.items() if path.endswith(end)), None)):
            self.server.model.strays.append(self.path)
            return self._send(404, {"error": "There is no such page."})
        is_ollama = self.path == "/api/chat"
        request = Request(
            self.path, {name.lower(): text for name, text in self.headers.items()}, json.loads(body)
        )
        match answer := self.server.model.answer(request):
            case Reply():
                self._send(200, write(answer, request.body.get("model")))
            case Failure(status, dict() as body, headers):
                self._send(status, body, headers)
            case Failure(status, message, headers):
                self._send(status, {"error": message if is_ollama else {"message": message}}, headers)
            case Raw(body):
                self._send(200, body)
            case Said():
                headers, body = _as_asked(answer, path, request.body)
                self._send(200, body, headers)
            case _:
                if answer is SILENCE:
                    self.rfile.read(1)
                self.close_connection = True
        return None

    do_GET = do_CONNECT = do_POST

    def _send(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


def _as_openai(reply, name):
    message = {"role": "assistant", "content": reply.text, **reply.message}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.tool_calls:
        message["tool_calls"] = [
            {
                "id": f"call_{number}",
                "type": "function",
                "function": {"name": tool, "arguments": json.dumps(given)},
            }
            for number, (tool, given) in enumerate(reply.tool_calls)
        ]
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": "length" if reply.is_cut_off else reply.end or "stop",
    }
    body = {"id": "chat", "object": "chat.completion", "created": 0, "model": name, "choices": [choice]}
    if reply.tokens_in is not None:
        counts = {"prompt_tokens": reply.tokens_in, "completion_tokens": reply.tokens_out}
        body["usage"] = counts | {"total_tokens": sum(counts.values())} | reply.usage
    return body


def _as_ollama(reply, name):
    message = {"role": "assistant", "content": reply.text}
    if reply.reasoning:
        message["thinking"] = reply.reasoning
    if reply.tool_calls:
        message["tool_calls"] = [
            {"function": {"name": tool, "arguments": given}} for tool, given in reply.tool_calls
        ]
    body = {
        "model": name,
        "message": message,
        "done": True,
        "done_reason": "length" if reply.is_cut_off else "stop",
    }
    if reply.tokens_in is not None:
        body |= {"prompt_eval_count": reply.tokens_in, "eval_count": reply.tokens_out}
    return body


def _as_anthropic(reply, name):
    return {
        "id": "msg",
        "type": "message",
        "role": "assistant",
        "model": name,
        "content": [{"type": "text", "text": reply.text}] if reply.text else [],
        "stop_reason": reply.end or "end_turn",
        "usage": {"input_tokens": reply.tokens_in, "output_tokens": reply.tokens_out},
    }


def _as_gemini(reply, name):
    content = {"content": {"role": "model", "parts": [{"text": reply.text}]}} if reply.text else {}
    counts = {"promptTokenCount": reply.tokens_in, "candidatesTokenCount": reply.tokens_out}
    return {
        "candidates": [{**content, "finishReason": reply.end or "STOP"}],
        "usageMetadata": counts | {"totalTokenCount": sum(counts.values())},
    }


def _as_asked(said, path, asked):
    """Its ids are random, as a provider's are."""
    if path.endswith("/embeddings"):
        texts = [asked["input"]] if isinstance(asked["input"], str) else asked["input"]
        return dialects.embeddings(asked, [[float(len(text)), 1.0] for text in texts], said.tokens_in)
    return dialects.writer_for(path)(asked, dialects.Said(*astuple(said), number=uuid4().int))


def _only_when_said(path):
    def write(reply, name):
        raise TypeError(f"A request to {path} is not answered with a Reply or a text. Use Said or Raw.")

    return write


_WRITERS = {
    **{path: _only_when_said(path) for path in ("/v1/responses", "/v1/embeddings", "/count_tokens")},
    "/api/chat": _as_ollama,
    "/chat/completions": _as_openai,
    "/v1/messages": _as_anthropic,
    ":generateContent": _as_gemini,
}
