"""Enrolling by an invitation, and signing in and out."""

import re

from starlette.responses import JSONResponse, Response

from sendless.host.page.context import OwnerVisit, Problem, Visit
from sendless.host.page.passkeys import Rejected
from sendless.host.page.rendering import go_to, screen
from sendless.host.page.store import SESSION_SECONDS, Passkey

MAX_NAME = 40
_PURPOSE = "sign in"
_OWN_PATH = re.compile(r"/agents/[\w/-]{1,100}(\?[\w=&-]{1,100})?", re.ASCII)


def show(visit: Visit, interrupted: bool = False, failed: bool = False) -> Response:
    """It stands at the address that was asked for, and returns there."""
    asked = f"{visit.path}?{visit.query}".removesuffix("?")
    target = visit.form.get("next", "") if failed else asked.rpartition("/")[0] if interrupted else asked
    return screen(visit, "sign_in", 401, next=_own_path(target), interrupted=interrupted, failed=failed)


def challenge(visit: Visit) -> Response:
    return JSONResponse(dict(visit.context.ceremonies.assertion_options(_PURPOSE)))


def sign_in(visit: Visit) -> Response:
    try:
        passkey = visit.context.ceremonies.verify(_PURPOSE, visit.form.get("answer", ""))
    except Rejected:
        return show(visit, failed=True)
    return _start_session(visit, passkey, _own_path(visit.form.get("next", "")))


def sign_out(visit: OwnerVisit) -> Response:
    visit.context.store.end_session(visit.session)
    response = go_to("/")
    response.delete_cookie(visit.context.cookie, secure=visit.context.is_https, httponly=True)
    return response


def invitation(visit: Visit) -> Response:
    """The token is in the link's fragment, so no proxy logs it, and no preview of the link uses it up."""
    return screen(visit, "enrol")


def enrolment_challenge(visit: Visit) -> Response:
    try:
        return JSONResponse(dict(visit.context.ceremonies.enrolment_options(visit.form.get("token", ""))))
    except Rejected:
        raise _no_invitation() from None


def enrol(visit: Visit) -> Response:
    token = visit.form.get("token", "")
    words = "".join(filter(str.isprintable, visit.form.get("name", ""))).split()
    try:
        name = " ".join(words)[:MAX_NAME] or "Unnamed"
        passkey = visit.context.ceremonies.enrol(token, name, visit.form.get("answer", ""))
    except Rejected:
        if not visit.context.store.invited(token):
            raise _no_invitation() from None
        raise Problem(400, "That passkey was not accepted", "Open your invitation again.") from None
    return _start_session(visit, passkey, "/")


def _start_session(visit: Visit, passkey: Passkey, path: str) -> Response:
    response, context = go_to(path), visit.context
    token = context.store.start_session(passkey)
    # Lax, so that a link in a notice opens signed in.
    response.set_cookie(
        context.cookie, token, SESSION_SECONDS, secure=context.is_https, httponly=True, samesite="lax"
    )
    return response


def _own_path(path: str) -> str:
    return path if _OWN_PATH.fullmatch(path) else "/"


def _no_invitation() -> Problem:
    advice = "Ask your operator for a new one. If it was used and not by you, tell them at once."
    return Problem(403, "This invitation has expired or been used", advice)
