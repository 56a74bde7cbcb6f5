"""A mock of OpenAI's chat completions: `python -m benchmarks.mock_model PORT LATENCY_S [PROBE]`.

It shares the machine with what is measured, so it parses no JSON and always gives the same reply,
except to the two probes in `SCRIPTS`.
A GET of any path returns the number of requests so far, and the bytes in their bodies.
"""

import asyncio
import gc
import json
import re
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass

from benchmarks import prompts
from benchmarks.cases import AGENTS

READY = "The mock model is listening."
BACKLOG = 4096  # Every agent connects at once, and a dropped attempt is made again only after a second.
CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)

DECISION = {
    "goal": "explore",
    "reason": "the next cell is free",
    "action": "move",
    "arguments": {"dx": 1, "dy": 0},
}
COMPLETION = {
    "id": "chatcmpl-benchmark",
    "object": "chat.completion",
    "created": 1_750_000_000,
    "model": "gpt-4o-mini-2024-07-18",
    "choices": [
        {
            "index": 0,
            "message": {"role": "assistant", "content": json.dumps(DECISION), "refusal": None},
            "logprobs": None,
            "finish_reason": "stop",
        }
    ],
    "usage": {
        "prompt_tokens": 1100,
        "completion_tokens": 32,
        "total_tokens": 1132,
        "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
    },
    "service_tier": "default",
    "system_fingerprint": "fp_benchmark",
}


def response(content: dict) -> bytes:
    body = json.dumps(content).encode()
    return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (
        len(body),
        body,
    )


def reply_with(message: dict, finish_reason: str, **changes: dict) -> bytes:
    choice = {"message": {"role": "assistant", "refusal": None, **message}, "finish_reason": finish_reason}
    return response(COMPLETION | {"choices": [COMPLETION["choices"][0] | choice]} | changes)


def tool_call(number: int) -> bytes:
    function = {"name": "look", "arguments": json.dumps({"dx": number, "dy": 1})}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return reply_with({"content": None, "tool_calls": [call]}, "tool_calls")


REPLY = response(COMPLETION)
TURN = [*map(tool_call, range(AGENTS.calls - 1)), REPLY]


def tools_then_answer(body: bytes) -> bytes:
    """A request holds the result of each earlier tool call, so their number tells how far the turn is."""
    return TURN[body.count(b'"tool_call_id"')]


def new_words(body: bytes) -> bytes:
    """The usage grows with the chat, or Hortus would warn that the prompt was cut."""
    text = prompts.remark(f"reply:{len(body)}")
    tokens_in, tokens_out = len(body) // 4, len(text) // 4
    usage = {
        "prompt_tokens": tokens_in,
        "completion_tokens": tokens_out,
        "total_tokens": tokens_in + tokens_out,
    }
    return reply_with({"content": text}, "stop", usage=usage)


Script = Callable[[bytes], bytes]
SCRIPTS: dict[str, Script] = {"agents": tools_then_answer, "chat_space": new_words}


@dataclass
class Counts:
    requests: int = 0
    body_bytes: int = 0


class Connection(asyncio.Protocol):
    """It stays open until the client closes it."""

    def __init__(self, counts: Counts, latency_s: float, script: Script | None) -> None:
        self._counts = counts
        self._latency_s = latency_s
        self._script = script
        self._unread = b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._unread += data
        while (head := self._unread.find(b"\r\n\r\n")) >= 0:
            length = CONTENT_LENGTH.search(self._unread, 0, head)
            body_bytes = int(length[1]) if length else 0
            end = head + 4 + body_bytes
            if len(self._unread) < end:
                return
            if self._unread.startswith(b"GET "):
                self._transport.write(response(asdict(self._counts)))
            else:
                self._counts.requests += 1
                self._counts.body_bytes += body_bytes
                reply = self._script(self._unread[head + 4 : end]) if self._script else REPLY
                asyncio.get_running_loop().call_later(self._latency_s, self._transport.write, reply)
            self._unread = self._unread[end:]


async def serve(port: int, latency_s: float, probe: str = "speed") -> None:
    counts = Counts()
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(counts, latency_s, SCRIPTS.get(probe)), "127.0.0.1", port, backlog=BACKLOG
    )
    print(READY, flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    gc.disable()  # It lives for one trial, and a collection would delay the replies.
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2]), *sys.argv[3:]))
