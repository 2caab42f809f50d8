"""The page's addresses. All but those in PUBLIC need an owner's session, and to POST, its CSRF token."""

import hmac
import mimetypes
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import anyio.to_thread
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router

from sendless.host.common.serving import log
from sendless.host.common.wire import LaneError
from sendless.host.page import rendering
from sendless.host.page.context import Context, OwnerVisit, Problem, Visit, not_found
from sendless.host.page.screens import activity, files, health, requests, rules, sending, sign_in, waiting
from sendless.host.renderer.client import RendererUnavailable

MAX_FORM_BYTES = 32 * 1024

_AGENT = "/agents/{agent}"
_REQUEST = _AGENT + "/requests/{id}"


def _static(visit: Visit) -> Response:
    if (name := visit.parameters["name"]) not in rendering.STATIC:
        raise not_found()
    headers = {"cache-control": "max-age=31536000"}  # Its URL changes with its content.
    return Response(rendering.STATIC[name], 200, headers, mimetypes.guess_type(name)[0])


def _nothing_here(_: OwnerVisit) -> Response:
    raise not_found()


PUBLIC: dict[str, Callable[[Visit], Response]] = {
    "GET /static/{name}": _static,
    "GET /enrol": sign_in.invitation,
    "POST /enrol/challenge": sign_in.enrolment_challenge,
    "POST /enrol": sign_in.enrol,
    "POST /sign-in/challenge": sign_in.challenge,
    "POST /sign-in": sign_in.sign_in,
}
OWNERS: dict[str, Callable[[OwnerVisit], Response]] = {
    "GET /": waiting.show,
    "POST /decide": waiting.decide_several,
    "POST /sign-out": sign_in.sign_out,
    f"GET {_REQUEST}": requests.show,
    f"POST {_REQUEST}/decide": requests.decide,
    f"POST {_REQUEST}/challenge": sending.challenge,
    f"POST {_REQUEST}/send": sending.send,
    f"POST {_REQUEST}/settle": sending.settle,
    f"GET {_REQUEST}/source": files.source,
    f"GET {_REQUEST}/files/{{number:int}}": files.show,
    f"GET {_REQUEST}/files/{{number:int}}/pages/{{page:int}}": files.picture,
    f"GET {_AGENT}/activity": activity.show,
    f"GET {_AGENT}/rules": rules.show,
    f"GET {_AGENT}/health": health.show,
    f"GET {_AGENT}/pause": health.ask_to_pause,
    f"POST {_AGENT}/pause": health.pause,
    "GET /{rest:path}": _nothing_here,
}


def router(context: Context) -> Router:
    rendering.warm_up()
    routes = []
    for address, handler in (*PUBLIC.items(), *OWNERS.items()):
        method, path = address.split()
        routes.append(Route(path, _endpoint(context, handler, is_public=address in PUBLIC), methods=[method]))
    return Router(routes, redirect_slashes=False)


def _endpoint(
    context: Context, handler: Callable[[Any], Response], *, is_public: bool
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        if (form := await _read_form(request)) is None:
            return rendering.bare_problem(413, "That was too large, or cut short", "Nothing was done.")
        fields = (
            context,
            request.scope["raw_path"].decode("latin-1"),
            request.path_params,
            request.query_params,
            form,
        )
        visit, posts, run = Visit(*fields), request.method == "POST", handler
        if not is_public and request.state.session:
            visit = OwnerVisit(*fields, request.state.session)
            run = partial(_checking_token, handler) if posts else handler
        elif not is_public:
            run = partial(sign_in.show, interrupted=posts)
        wants_json = request.headers.get("accept") == "application/json"
        return await anyio.to_thread.run_sync(_respond, run, visit, posts, wants_json)

    return endpoint


async def _read_form(request: Request) -> QueryParams | None:
    body = b""
    try:
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_FORM_BYTES:
                return None
    except ClientDisconnect:
        return None
    return QueryParams(body)


def _checking_token(handler: Callable[[OwnerVisit], Response], visit: OwnerVisit) -> Response:
    if not hmac.compare_digest(visit.form.get("csrf", "").encode(), visit.csrf_token.encode()):
        raise Problem(403, "That screen was out of date", "Nothing was done. Open it again.")
    return handler(visit)


def _respond(handler: Callable[[Any], Response], visit: Visit, posts: bool, wants_json: bool) -> Response:
    later = "Try again in a minute. If this goes on, tell your operator."
    try:
        return handler(visit)
    except Problem as raised:
        problem = raised
    except (LaneError, RendererUnavailable) as error:
        title = "That may not have gone through" if posts else "This cannot be shown right now"
        problem = Problem(503, title, later, str(error))
    except Exception as error:  # Its text could hold mail.
        log(f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__))}")
        problem = Problem(500, "The page met a fault of its own", later)
    if wants_json:  # The script shows this text.
        return Response(f"{problem.title}. {problem.advice}", problem.status, media_type="text/plain")
    values = {name: getattr(problem, name) for name in ("title", "advice", "detail")}
    return rendering.screen(
        visit, "problem", problem.status, **values, retry=not posts and problem.status >= 500
    )
