"""Reading the replies that users' own SDKs get: chat completions, Responses, embeddings and Anthropic's messages."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from workers.model.providers.usage import Usage, number, stated_cost

FREE = Usage(0, 0)

_DATA = re.compile(r"^data:(.*)$", re.MULTILINE)
_EVENT_ENDS = re.compile(r"(?<=\n\n)|(?<=\r\n\r\n)")


class Read(NamedTuple):
    """`parts` are a stream's events, or the one object of any other reply. `error` is one that came with status 200."""

    parts: list[dict[str, Any]]
    size: int
    usage: Usage | None
    error: str
    model: str

    @property
    def is_paid_when_made(self) -> bool:
        """A reply that is made in the background tells its usage only to whoever fetches it."""
        kinds = ("response", "chat.completion")
        return any(part.get("object") in kinds and not part.get("background") for part in self.parts)


def read(text: str, *, is_stream: bool) -> Read:
    parts, usage = _objects(_DATA.findall(text) if is_stream else [text]), dict[str, Any]()
    # In a stream, Anthropic's usage begins in a `message`, and that of Responses is in a `response`.
    holders = [
        it
        for part in parts
        for it in (part.get("message"), part.get("response"), part)
        if isinstance(it, dict)
    ]
    for told in (holder.get("usage") for holder in holders):
        usage |= {name: value for name, value in told.items() if value} if isinstance(told, dict) else {}
    failed = next(
        (holder for holder in holders if holder.get("error") or holder.get("type") == "error"), None
    )
    size = len(streamed_text(parts)) or 4 * len(parts) if is_stream else len(text)
    model = next((name for holder in holders if isinstance(name := holder.get("model"), str)), "")
    return Read(parts, size, _usage(usage), json.dumps(failed) if failed else "", model[:200])


def estimate(request: bytes, reply: Read) -> Usage:
    return Usage(-(-len(request) // 4), -(-reply.size // 4))


def streamed_text(events: list[dict[str, Any]]) -> str:
    pieces = []
    for event in events:
        choices = event.get("choices")
        holder = (
            choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else event
        )
        delta = holder.get("delta")
        pieces.append((delta.get("content") or delta.get("text")) if isinstance(delta, dict) else delta)
    return "".join(piece for piece in pieces if isinstance(piece, str))


def without_usage(stream: str) -> str:
    """The event with the usage has no choices, which code that did not ask for it does not expect."""

    def is_usage(event: str) -> bool:
        return '"usage"' in event and any(
            it.get("usage") and not it.get("choices") for it in _objects(_DATA.findall(event))
        )

    return "".join(event for event in _EVENT_ENDS.split(stream) if not is_usage(event))


def _objects(texts: list[str]) -> list[dict[str, Any]]:
    found = []
    for text in texts:
        with suppress(ValueError, RecursionError):
            found.append(json.loads(text))
    return [each for each in found if isinstance(each, dict)]


def _usage(told: dict[str, Any]) -> Usage | None:
    def count(*path: str) -> int:
        return int(number(told, *path))

    # Anthropic counts its cached tokens apart from the others.
    cached_apart, written = count("cache_read_input_tokens"), count("cache_creation_input_tokens")
    tokens_in = count("prompt_tokens") or count("input_tokens") + cached_apart + written
    tokens_out = max(count("completion_tokens") or count("output_tokens"), count("total_tokens") - tokens_in)
    cached = count("prompt_tokens_details", "cached_tokens") or count("input_tokens_details", "cached_tokens")
    return (
        Usage(tokens_in, tokens_out, cached or cached_apart, written, stated_cost(told))
        if tokens_in or tokens_out
        else None
    )
