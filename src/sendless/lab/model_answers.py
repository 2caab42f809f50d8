"""A step of the model's script, in the format of each API."""

import json
from collections.abc import Iterator

from sendless.lab.web import Json

# For a request that does not stream. The script is for an agent's turns, which do.
OPENAI_ANSWER = {
    "object": "chat.completion",
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "OK"}, "finish_reason": "stop"}],
}
ANTHROPIC_ANSWER = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "text", "text": "OK"}],
    "stop_reason": "end_turn",
}


def openai_events(step: Json, call_id: str) -> Iterator[str]:
    delta: Json
    if "text" in step:
        delta, finish = {"content": step["text"]}, "stop"
    else:
        function = {"name": step["tool"], "arguments": step["arguments"]}
        tool_call = {"index": 0, "id": call_id, "type": "function", "function": function}
        delta, finish = {"tool_calls": [tool_call]}, "tool_calls"
    for content, reason in (({"role": "assistant"} | delta, None), ({}, finish)):
        choice = {"index": 0, "delta": content, "finish_reason": reason}
        yield f"data: {json.dumps({'id': 'lab', 'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n"
    yield "data: [DONE]\n\n"


def anthropic_events(step: Json, call_id: str) -> Iterator[str]:
    block: Json
    if "text" in step:
        block = {"type": "text", "text": ""}
        delta, stop = {"type": "text_delta", "text": step["text"]}, "end_turn"
    else:
        block = {"type": "tool_use", "id": call_id, "name": step["tool"], "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": step["arguments"]}, "tool_use"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "lab", "type": "message", "role": "assistant", "content": [], "usage": usage}
    events: dict[str, Json] = {
        "message_start": {"message": message},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop}, "usage": usage},
        "message_stop": {},
    }
    for name, data in events.items():
        yield _event(name, data)


def response(step: Json, call_id: str) -> Json:
    """A whole answer of OpenAI's Responses API."""
    item: Json
    if "text" in step:
        part = {"type": "output_text", "text": step["text"], "annotations": []}
        item = {"type": "message", "id": f"msg_{call_id}", "role": "assistant", "content": [part]}
    else:
        item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id}
        item |= {"name": step["tool"], "arguments": step["arguments"]}
    return {
        "id": f"resp_{call_id}",
        "object": "response",
        "status": "completed",
        "output": [item | {"status": "completed"}],
        "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2},
    }


def responses_events(step: Json, call_id: str) -> Iterator[str]:
    whole = response(step, call_id)
    [item] = whole["output"]
    place = {"output_index": 0, "item_id": item["id"]}
    empty: Json
    if "text" in step:
        [part], empty = item["content"], {"content": []}
        place["content_index"] = 0
        content = {
            "content_part.added": place | {"part": part | {"text": ""}},
            "output_text.delta": place | {"delta": step["text"]},
            "output_text.done": place | {"text": step["text"]},
            "content_part.done": place | {"part": part},
        }
    else:
        empty = {"arguments": ""}
        content = {
            "function_call_arguments.delta": place | {"delta": step["arguments"]},
            "function_call_arguments.done": place | {"arguments": step["arguments"]},
        }
    events: dict[str, Json] = {
        "created": {"response": whole | {"status": "in_progress", "output": [], "usage": None}},
        "output_item.added": {"output_index": 0, "item": item | empty | {"status": "in_progress"}},
        **content,
        "output_item.done": {"output_index": 0, "item": item},
        "completed": {"response": whole},
    }
    for number, (name, data) in enumerate(events.items()):
        yield _event(f"response.{name}", data | {"sequence_number": number})


def _event(name: str, data: Json) -> str:
    return f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n"
