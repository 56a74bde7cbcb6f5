"""OpenAI's dialect, which most other servers speak too. LiteLLM's replies are read here as well."""

import json
import re
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec
from msgspec import Struct

from contracts.model import Chat, Completion
from workers.model.providers import direct, prices
from workers.model.providers.failures import Failure
from workers.model.providers.options import OPENAI, ModelOptions
from workers.model.providers.usage import number, stated_cost

# Other servers, and LiteLLM, pass on their providers' own words for these.
_REFUSAL = re.compile(
    "content_filter|refusal|safety|prohibited|blocklist|spii|recitation|sensitive|guardrail", re.I
)
_OUTAGES = {"insufficient_system_resource", "error"}


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class ToolCall(Struct):
    function: _Function | None = None


class _Message(Struct):
    content: str | list[Any] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    tool_calls: list[ToolCall] | None = None


class _Choice(Struct):
    message: _Message | None = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None
    error: Any = None


class Reply(Struct):
    choices: list[_Choice]
    usage: dict[str, Any] | None = None


class _Vector(Struct):
    embedding: list[float]
    index: int = 0


class Vectors(Struct):
    data: list[_Vector]
    usage: dict[str, Any] | None = None

    def unpacked(self) -> tuple[list[list[float]], object]:
        """The vectors, and the tokens that were reported."""
        in_order = sorted(self.data, key=lambda each: each.index)
        return [each.embedding for each in in_order], (self.usage or {}).get("prompt_tokens")


async def embed(model: ModelOptions, texts: list[str]) -> tuple[list[list[float]], object]:
    reply = await direct.post(
        model, _url(model, "embeddings"), {"model": model.name, "input": texts}, Vectors
    )
    return reply.unpacked()


async def send(model: ModelOptions, chat: Chat, form: msgspec.Raw | None, seed: int | None) -> Completion:
    url = _url(model, "chat/completions")
    body = {
        "model": model.name,
        "messages": cached(chat) if model.is_claude and prices.is_openrouter(model) else chat,
        "response_format": form,
        "seed": seed,
        "temperature": model.temperature,
        "top_p": model.top_p,
        "reasoning_effort": model.reasoning_effort,
    }
    if model.max_tokens:
        body[_name_of_limit(model, url)] = model.max_tokens
    reply = await direct.post(model, url, body, Reply)
    return completion(reply, model, chat)


def cached(chat: Chat) -> list[Any]:
    """Anthropic caches a prompt only as far as such a mark. The system message is the same on every turn."""
    if chat[0]["role"] != "system":
        return chat
    block = {"type": "text", "text": chat[0]["content"], "cache_control": {"type": "ephemeral"}}
    return [{**chat[0], "content": [block]}, *chat[1:]]


def completion(reply: Reply, model: ModelOptions, chat: Chat, cost_usd: float | None = None) -> Completion:
    """`cost_usd` counts unless the reply has a cost of its own."""
    choice = reply.choices[0] if reply.choices else _Choice(error={"message": "The reply has no choices."})
    ends = list(filter(None, [choice.native_finish_reason, choice.finish_reason]))
    if choice.error or not _OUTAGES.isdisjoint(ends):
        raise Failure(200, json.dumps({"error": choice.error or {"message": ends[0]}}))
    message, usage = choice.message or _Message(), reply.usage or {}
    blocks = [message.content] if isinstance(message.content, str) else message.content
    text, calls = _text_of(blocks, "text"), tool_calls(message.tool_calls)
    thought = message.reasoning_content or message.reasoning
    reasoning = thought if isinstance(thought, str) else _text_of(blocks, "thinking")
    filtered = next(filter(_REFUSAL.search, ends), "")

    tokens_in = direct.tokens(usage.get("prompt_tokens"), (each["content"] for each in chat))
    tokens_out = direct.tokens(usage.get("completion_tokens"), (text, reasoning, *(it[1] for it in calls)))
    # Some servers count reasoning only in the total, and yet bill it.
    in_total = int(number(usage, "total_tokens")) - tokens_in if number(usage, "prompt_tokens") else 0
    has_hidden_tokens, tokens_out = in_total > tokens_out, max(tokens_out, in_total)
    cached_in, stated = int(number(usage, "prompt_tokens_details", "cached_tokens")), stated_cost(usage)
    reported = cost_usd if stated is None else stated
    return Completion(
        text=text,
        reasoning=reasoning,
        tool_calls=calls,
        refusal=message.refusal or _text_of(blocks, "refusal") or filtered,
        has_reasoned=has_hidden_tokens or number(usage, "completion_tokens_details", "reasoning_tokens") > 0,
        is_cut_off=choice.finish_reason == "length",
        tokens_in=tokens_in,
        tokens_out=tokens_out,
        cost_usd=prices.cost_usd(
            model, tokens_in=tokens_in, tokens_out=tokens_out, cached=cached_in, reported=reported
        ),
    )


def tool_calls(calls: list[ToolCall] | None) -> tuple[tuple[str, str], ...]:
    functions = (call.function for call in calls or () if call.function)
    return tuple((each.name or "", direct.as_text(each.arguments)) for each in functions)


def _url(model: ModelOptions, page: str) -> str:
    address = str(model.address).rstrip("/")
    if address == OPENAI and not model.key:
        raise Failure(401, "")
    return f"{address}/{page}" + (f"?api-version={quote(model.api_version)}" if model.api_version else "")


def _name_of_limit(model: ModelOptions, address: str) -> str:
    """OpenAI's newer models refuse the old name, and some other servers ignore the new one."""
    is_theirs = (urlsplit(address).hostname or "").endswith(("api.openai.com", ".azure.com"))
    is_new = re.match(r"gpt-([5-9]|\d\d(?!-turbo))|o\d", model.base_model or model.name)
    return "max_completion_tokens" if is_theirs or is_new else "max_tokens"


def _text_of(blocks: list[Any] | None, kind: str) -> str:
    """The text of one kind in a list of blocks. Mistral nests such a list in its `thinking`."""
    texts = []
    for given in blocks or ():
        block = {"text": given} if isinstance(given, str) else given
        if isinstance(block, dict) and str(block.get("type", kind)).endswith(kind):
            part = block.get(kind)
            texts.append(_text_of(part, "text") if isinstance(part, list) else part)
    return "".join(each for each in texts if isinstance(each, str))
