"""Turns a screen's values into HTML. Every value is escaped, and no template marks one as safe."""

import hashlib
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import jinja2
from starlette.responses import HTMLResponse, RedirectResponse, Response

from sendless.host.page import wording
from sendless.host.page.context import OwnerVisit, Visit
from sendless.host.review.escaping import escaped

FOLDER = Path(__file__).parent
STATIC = {path.name: path.read_bytes() for path in (FOLDER / "static").iterdir()}
_STATIC_VERSION = hashlib.sha256(repr(sorted(STATIC.items())).encode()).hexdigest()[:10]


def _visible(value: object) -> object:
    """Whatever a template prints has its invisible and reordering characters spelled out."""
    if type(value) is not str:  # such as the HTML that a macro has made
        return value
    return "\n".join(map(escaped, value.replace("\r\n", "\n").expandtabs(4).split("\n")))


def _local(moment: float | str, zone: str) -> datetime:
    seconds = datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment
    return datetime.fromtimestamp(seconds, ZoneInfo(zone))


def _day(day: date, today: date) -> str:
    near = {0: "today", -1: "yesterday", 1: "tomorrow"}.get((day - today).days)
    return near or f"{day:%a} {day.day} {day:%b}" + (f" {day.year}" if day.year != today.year else "")


@jinja2.pass_context
def _when(values: jinja2.runtime.Context, moment: float | str, zone: str) -> str:
    local = _local(moment, zone)
    return f"{_day(local.date(), _local(values['now'], zone).date())} at {local:%H:%M}"


_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(FOLDER / "templates"),
    autoescape=True,
    finalize=_visible,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
_environment.filters |= {
    "line": escaped,
    "local": _local,
    "day": _day,
    "when": _when,
    "person": wording.person,
}
_environment.globals |= {"static": lambda name: f"/static/{name}?v={_STATIC_VERSION}", "wording": wording}


def warm_up() -> None:
    for name in _environment.list_templates():
        _environment.get_template(name)


def screen(visit: Visit, template: str, status: int = 200, **values: object) -> Response:
    owner = visit if isinstance(visit, OwnerVisit) else None
    flash = owner and visit.context.flashes.pop(owner.session.hash)
    shared = {"visit": owner, "flash": flash, "now": visit.context.store.clock()}
    return HTMLResponse(_environment.get_template(f"{template}.html").render(shared | values), status)


def bare_problem(status: int, title: str, advice: str) -> Response:
    """For a request that has not been admitted."""
    html = _environment.get_template("problem.html").render(
        visit=None, flash=None, title=title, advice=advice, detail="", retry=None
    )
    return HTMLResponse(
        html, status, {"connection": "close"} | ({"retry-after": "60"} if status == 429 else {})
    )


def go_to(path: str) -> Response:
    return RedirectResponse(path, 303)
