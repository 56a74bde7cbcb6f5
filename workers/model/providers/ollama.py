"""Ollama's own dialect, in which it can be told not to cut a prompt."""

import msgspec
from msgspec import Struct

from contracts.model import Chat, Completion
from workers.model.providers import direct, prices
from workers.model.providers.openai import ToolCall, tool_calls
from workers.model.providers.options import ModelOptions


class _Message(Struct):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[ToolCall] | None = None


class _Reply(Struct):
    message: _Message
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    eval_count: int | None = None


class _Vectors(Struct):
    embeddings: list[list[float]]
    prompt_eval_count: int | None = None


async def embed(model: ModelOptions, texts: list[str]) -> tuple[list[list[float]], object]:
    """The vectors, and the tokens that were reported. A text that is too long for the model is cut."""
    body = {"model": model.name, "input": texts, "keep_alive": model.keep_alive}
    reply = await direct.post(model, _url(model, "embed"), body, _Vectors)
    return reply.embeddings, reply.prompt_eval_count


async def send(model: ModelOptions, chat: Chat, form: msgspec.Raw | None, seed: int | None) -> Completion:
    sampling = {"temperature": model.temperature, "top_p": model.top_p, "seed": seed}
    body = {
        "model": model.name,
        "messages": chat,
        "format": form,
        "options": direct.without_none(
            sampling | {"num_predict": model.max_tokens, "num_ctx": model.num_ctx}
        ),
        "think": _think(model),
        "keep_alive": model.keep_alive,
        "stream": False,
        "truncate": False,  # Otherwise it silently cuts a long prompt.
        "shift": False,  # Otherwise a long reply pushes the instructions out of its context.
    }
    reply = await direct.post(model, _url(model, "chat"), body, _Reply)
    text, reasoning = reply.message.content or "", reply.message.thinking or ""
    calls = tool_calls(reply.message.tool_calls)
    tokens_in = direct.tokens(reply.prompt_eval_count, (each["content"] for each in chat))
    tokens_out = direct.tokens(reply.eval_count, (text, reasoning, *(call[1] for call in calls)))
    return Completion(
        text=text,
        reasoning=reasoning,
        tool_calls=calls,
        is_cut_off=reply.done_reason == "length",
        tokens_in=tokens_in,
        tokens_out=tokens_out,
        cost_usd=prices.cost_usd(model, tokens_in=tokens_in, tokens_out=tokens_out),
    )


def _url(model: ModelOptions, page: str) -> str:
    return f"{str(model.address).rstrip('/').removesuffix('/api/chat')}/api/{page}"


def _think(model: ModelOptions) -> bool | str | None:
    """Only gpt-oss has levels. The others either think or do not."""
    if model.think is not None or model.reasoning_effort in (None, "default"):
        return model.think
    thinks = model.reasoning_effort not in ("none", "minimal", "disable")
    return model.reasoning_effort if thinks and model.name.startswith("gpt-oss") else thinks
