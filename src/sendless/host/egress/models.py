"""Turn an agent's request for a model into one that may leave. It does no I/O."""

import httpx2
from pydantic_core import from_json, to_json  # A stream waits for these, and `json` takes twice as long.

from sendless.host.common.key_endpoints import INFERENCE_PATHS, SUBSCRIPTION_PREFIX
from sendless.host.egress import model_shapes
from sendless.host.egress.config import Route
from sendless.host.egress.messages import Incoming, Refused
from sendless.host.egress.shapes import Misfit

SHAPES = {
    "anthropic-messages": model_shapes.ANTHROPIC_MESSAGES,
    "openai-completions": model_shapes.OPENAI_COMPLETIONS,
    "openai-responses": model_shapes.OPENAI_RESPONSES,
}
# No other header of the agent's leaves, so neither does a credential, an organization or a log's address.
PASSED_HEADERS = ("accept", "user-agent", "anthropic-version", "anthropic-beta")


def outgoing(route: Route, key: str, request: Incoming) -> list[httpx2.Request]:
    endpoint = route.endpoint
    path = INFERENCE_PATHS[endpoint.api]
    if (request.method, request.path) != ("POST", path):
        raise Refused("path")
    try:
        body = SHAPES[endpoint.api](from_json(request.body, allow_inf_nan=False))
    except Misfit as misfit:
        raise Refused("model_field", ".".join(misfit.args)) from None
    # A model's name can turn on web search, as OpenRouter's ":online" does.
    if route.allowed is not None and body.get("model") not in route.allowed:
        raise Refused("model")
    headers = httpx2.Headers(
        {name: request.headers[name] for name in PASSED_HEADERS if name in request.headers}
    )
    headers.update({**endpoint.headers, "content-type": "application/json"})
    anthropic = endpoint.api == "anthropic-messages"
    if key and anthropic and not endpoint.bearer and SUBSCRIPTION_PREFIX not in key:
        headers["x-api-key"] = key
    elif key:
        headers["authorization"] = f"Bearer {key}"
    url = (endpoint.url.removesuffix("/v1") if anthropic else endpoint.url) + path
    return [httpx2.Request("POST", url, headers=headers, content=to_json(body, inf_nan_mode="null"))]
