"""Maps a typed read request to its path in Gmail's API. A caller's text goes only into a query's values."""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urlencode

from sendless.host.common.quota import price
from sendless.host.lane.commands import HEADER, ID, LINE, TOKEN, Arguments, Values, ValueType

_MESSAGE_FORMAT = ValueType(r"minimal|metadata|raw", "minimal, metadata or raw")
_THREAD_FORMAT = ValueType(r"minimal|full", "minimal or full")
_HISTORY_ID = ValueType(r"[0-9]{1,20}", "a history id")

Target = tuple[str, dict[str, object]]  # a path and its query

_TARGETS: dict[str, Callable[[Arguments], Target]] = {
    "getProfile": lambda _: ("profile", {}),
    "history.list": lambda args: (
        "history",
        {"startHistoryId": args.required("start", _HISTORY_ID), "maxResults": 500},
    ),
    "labels.list": lambda _: ("labels", {}),
    "settings.get": lambda args: (f"settings/{args.required('name', ValueType('sendAs', 'sendAs'))}", {}),
    "messages.list": lambda args: (
        "messages",
        {
            "q": args.required("query", LINE),
            "maxResults": args.integer("max", default=20, maximum=100),
            "pageToken": args.optional("page", TOKEN),
        },
    ),
    "messages.get": lambda args: (
        f"messages/{args.required('id', ID)}",
        {
            "format": args.required("format", _MESSAGE_FORMAT),
            "metadataHeaders": args.list_of("headers", HEADER, 50),
        },
    ),
    "threads.get": lambda args: (
        f"threads/{args.required('id', ID)}",
        {"format": args.required("format", _THREAD_FORMAT)},
    ),
}
_METHOD = ValueType("|".join(_TARGETS).replace(".", r"\."), "one of the lane's read methods")


class Read(NamedTuple):
    path: str  # under users/me/, with its query
    units: int
    is_raw: bool


def build(values: Values) -> Read:
    args = Arguments(values, (), "")
    method = args.required("method", _METHOD)
    path, query = _TARGETS[method](args)
    args.reject_unused()
    given = {name: value for name, value in query.items() if value} | {"prettyPrint": "false"}
    format = str(given.get("format"))
    return Read(f"{path}?{urlencode(given, doseq=True)}", price(method, format), format == "raw")
