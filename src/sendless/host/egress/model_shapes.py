"""The fields of an inference request that are known to make a provider do nothing but answer.

So there is no hosted tool, MCP server, container, stored file or source by URL. The agent's own tools are
only described to the model, and run on the host.
"""

from sendless.host.egress.shapes import Misfit, anything, by_type, each, matching, scalar, table, text_or

_BASE64 = r"[A-Za-z0-9+/=]*"
# Not SVG, which can refer to a URL.
_PICTURE = r"image/(png|jpeg|jpg|gif|webp|bmp|tiff|heic|heif|avif)"
_PICTURE_DATA = matching(rf"data:{_PICTURE};base64,{_BASE64}")
_CACHE = table("type ttl")
_STRINGS = text_or(each(scalar))
_REFERENCES = ("$ref", "$dynamicRef")


def _schema(value: object) -> object:
    """A JSON Schema with no reference outside itself, which a server might fetch."""
    pending = [value]
    while pending:
        if isinstance(item := pending.pop(), list):
            pending += item
        elif isinstance(item, dict):
            pending += item.values()
            for name in _REFERENCES:
                if isinstance(target := item.get(name), str) and not target.startswith("#"):
                    raise Misfit(name)
    return value


def _false(value: object) -> object:
    if value is not False:
        raise Misfit
    return value


_TEXT = table("text", cache_control=_CACHE)
_FORMAT = table("type name description strict", schema=_schema)

_SOURCE = by_type(base64=table(media_type=matching(f"{_PICTURE}|application/pdf"), data=matching(_BASE64)))
_MEDIA = {
    "text": _TEXT,
    "image": table(source=_SOURCE, cache_control=_CACHE),
    "document": table("title context", source=_SOURCE, cache_control=_CACHE),
}
_BLOCK = by_type(
    **_MEDIA,
    thinking=table("thinking signature"),
    redacted_thinking=table("data"),
    tool_use=table("id name", input=anything, cache_control=_CACHE),
    tool_result=table("tool_use_id is_error", content=text_or(each(by_type(**_MEDIA))), cache_control=_CACHE),
)
_OWN_TOOL = table("name description strict eager_input_streaming", input_schema=_schema, cache_control=_CACHE)
ANTHROPIC_MESSAGES = table(
    "model max_tokens stream temperature top_p top_k service_tier speed",
    system=text_or(each(by_type(text=_TEXT))),
    messages=each(table("role reasoning_content", content=text_or(each(_BLOCK)))),
    tools=each(by_type("custom", custom=_OWN_TOOL)),
    tool_choice=table("type name disable_parallel_tool_use"),
    thinking=table("type budget_tokens display"),
    output_config=table("effort", format=_FORMAT),
    stop_sequences=each(scalar),
    metadata=table("user_id"),
    cache_control=_CACHE,
)

_OPENAI_SCALARS = (
    "model stream temperature top_p parallel_tool_calls service_tier prompt_cache_key prompt_cache_retention"
)
_FUNCTION = table("name description strict", parameters=_schema)
_TOOL_CALL = table(
    "id index", function=table("name arguments"), extra_content=table(google=table("thought_signature"))
)
_PART = by_type(
    text=_TEXT, image_url=table(image_url=table("detail", url=_PICTURE_DATA), cache_control=_CACHE)
)
OPENAI_COMPLETIONS = table(
    f"{_OPENAI_SCALARS} max_tokens max_completion_tokens frequency_penalty presence_penalty seed"
    " top_k min_p repetition_penalty reasoning_effort enable_thinking tool_stream think",
    messages=each(
        table(
            "role name tool_call_id reasoning reasoning_content reasoning_text",
            content=text_or(each(_PART)),
            tool_calls=each(by_type(function=_TOOL_CALL)),
            reasoning_details=each(table("type id index format data text summary signature")),
            cache_control=_CACHE,
        )
    ),
    tools=each(by_type(function=table(function=_FUNCTION, cache_control=_CACHE))),
    tool_choice=text_or(by_type(function=table(function=table("name")))),
    response_format=table("type", json_schema=_FORMAT),
    stop=_STRINGS,
    stream_options=table("include_usage"),
    prompt_cache_options=table("ttl"),
    store=_false,
    # How other vendors' servers are told to think, and how much to remember.
    reasoning=table("effort enabled exclude max_tokens"),
    thinking=table("type clear_thinking keep"),
    chat_template_kwargs=table("enable_thinking preserve_thinking force_nonempty_content reasoning_effort"),
    options=table("num_ctx"),
    provider=table(  # OpenRouter's choice among the hosts of one model
        "allow_fallbacks require_parameters data_collection zdr sort",
        **dict.fromkeys(("order", "only", "ignore", "quantizations"), _STRINGS),
    ),
)

_CONTENT = text_or(
    each(
        by_type(
            input_text=_TEXT,
            input_image=table("detail", image_url=_PICTURE_DATA),
            input_file=table("filename", file_data=matching(f"data:application/pdf;base64,{_BASE64}")),
            output_text=table("text", annotations=each(table())),
            refusal=table("refusal"),
        )
    )
)
_THOUGHTS = each(table("type text"))
_ITEM = by_type(
    "message",
    message=table("id role status phase", content=_CONTENT),
    reasoning=table("id status encrypted_content format signature", summary=_THOUGHTS, content=_THOUGHTS),
    function_call=table("id status call_id name arguments async"),
    function_call_output=table("id status call_id", output=_CONTENT),
)
OPENAI_RESPONSES = table(
    f"{_OPENAI_SCALARS} instructions max_output_tokens truncation tool_stream",
    input=text_or(each(_ITEM)),
    tools=each(by_type(function=_FUNCTION)),
    tool_choice=text_or(by_type(function=table("name"))),
    reasoning=table("effort summary"),
    include=each(matching(r"reasoning\.encrypted_content")),
    text=table("verbosity", format=_FORMAT),
    prompt_cache_options=table("ttl"),
    metadata=anything,
    store=_false,
)
