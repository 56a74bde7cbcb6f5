"""Writing a scripted answer as a provider would send it, whole or as a stream."""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Json = dict[str, Any]
Written = tuple[dict[str, str], bytes]  # The headers and the body.


class Said(NamedTuple):
    """With a `tool`, `text` has the arguments of a call to it. `number` tells a chat's replies apart."""

    text: str
    tool: str
    tokens_in: int
    tokens_out: int
    number: int


def writer_for(path: str) -> Callable[[Json, Said], Written] | None:
    writers = {"/chat/completions": _chat, "/responses": _responses, "/messages": _messages}
    return next((write for ending, write in writers.items() if path.endswith(ending)), None)


def embeddings(request: Json, vectors: list[list[float]], tokens: int) -> Written:
    rows = [{"object": "embedding", "index": place, "embedding": it} for place, it in enumerate(vectors)]
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return _whole({"object": "list", "model": request.get("model"), "data": rows, "usage": usage})


def _chat(request: Json, said: Said) -> Written:
    message: Json = {"role": "assistant", "content": None if said.tool else said.text}
    if said.tool:
        function = {"name": said.tool, "arguments": said.text}
        message["tool_calls"] = [
            {"index": 0, "id": f"call_{said.number}", "type": "function", "function": function}
        ]
    head = {"id": f"chatcmpl-{said.number}", "created": 1, "model": request.get("model")}
    choice = {"index": 0, "finish_reason": "tool_calls" if said.tool else "stop"}
    usage = {"prompt_tokens": said.tokens_in, "completion_tokens": said.tokens_out}
    usage["total_tokens"] = said.tokens_in + said.tokens_out
    if not request.get("stream"):
        return _whole(
            head | {"object": "chat.completion", "choices": [choice | {"message": message}], "usage": usage}
        )
    parts: list[Json] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [choice | {"delta": {}}]},
    ]
    if (request.get("stream_options") or {}).get("include_usage"):
        parts.append({"choices": [], "usage": usage})
    headers, body = _stream(head | {"object": "chat.completion.chunk"} | part for part in parts)
    return headers, body + b"data: [DONE]\n\n"


def _responses(request: Json, said: Said) -> Written:
    place = {"item_id": f"item_{said.number}", "output_index": 0}
    item: Json = {"id": place["item_id"], "status": "completed"}
    pieces: list[Json]
    if said.tool:
        item |= {"type": "function_call", "call_id": f"call_{said.number}", "name": said.tool}
        begun, item = item | {"arguments": ""}, item | {"arguments": said.text}
        pieces = [{"type": "response.function_call_arguments.delta", "delta": said.text}]
    else:
        text = {"type": "output_text", "text": said.text, "annotations": []}
        item |= {"type": "message", "role": "assistant"}
        begun, item = item | {"content": []}, item | {"content": [text]}
        pieces = [
            {"type": "response.content_part.added", "content_index": 0, "part": text | {"text": ""}},
            {"type": "response.output_text.delta", "content_index": 0, "delta": said.text, "logprobs": []},
        ]
    usage = {
        "input_tokens": said.tokens_in,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": said.tokens_out,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": said.tokens_in + said.tokens_out,
    }
    head = {"id": f"resp_{said.number}", "object": "response", "created_at": 1, "model": request.get("model")}
    head |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    response = head | {"status": "completed", "output": [item], "usage": usage}
    if not request.get("stream"):
        return _whole(response)
    events: list[Json] = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": begun},
        *(piece | place for piece in pieces),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]
    return _stream(event | {"sequence_number": number} for number, event in enumerate(events))


def _messages(request: Json, said: Said) -> Written:
    begun: Json
    if said.tool:
        begun = {"type": "tool_use", "id": f"toolu_{said.number}", "name": said.tool, "input": {}}
        block, delta = (
            begun | {"input": json.loads(said.text)},
            {"type": "input_json_delta", "partial_json": said.text},
        )
    else:
        begun = {"type": "text", "text": ""}
        block, delta = begun | {"text": said.text}, {"type": "text_delta", "text": said.text}
    head = {"id": f"msg_{said.number}", "type": "message", "role": "assistant", "model": request.get("model")}
    end = {"stop_reason": "tool_use" if said.tool else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": said.tokens_in, "output_tokens": said.tokens_out}
    if not request.get("stream"):
        return _whole(head | end | {"content": [block], "usage": usage})
    return _stream(
        [
            {
                "type": "message_start",
                "message": head | {"content": [], "usage": usage | {"output_tokens": 1}},
            },
            {"type": "content_block_start", "index": 0, "content_block": begun},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": end, "usage": {"output_tokens": said.tokens_out}},
            {"type": "message_stop"},
        ]
    )


def _whole(body: Json) -> Written:
    return {"Content-Type": "application/json"}, json.dumps(body).encode()


def _stream(events: Iterable[Json]) -> Written:
    texts = (
        (f"event: {it['type']}\n" if "type" in it else "") + f"data: {json.dumps(it)}\n\n" for it in events
    )
    return {"Content-Type": "text/event-stream"}, "".join(texts).encode()
