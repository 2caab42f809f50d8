"""The commands that change nothing in the mailbox."""

import base64
import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz

from sendless.lab.gog.program.api import Gmail
from sendless.lab.gog.program.common import USAGE, Args, Failure, Json, write_file

_HEADERS = ("From", "To", "Cc", "Bcc", "Subject", "Date", "Message-ID", "In-Reply-To", "References")
_QUERY_LABELS = {"is:unread": "UNREAD", "is:starred": "STARRED", "in:inbox": "INBOX", "in:sent": "SENT"}
_SETTINGS = {
    "sendas": "sendAs",
    "filters": "filters",
    "forwarding": "forwardingAddresses",
    "autoforward": "autoForwarding",
    "vacation": "vacation",
}


def search(args: Args) -> Json:
    if not (query := " ".join(args.positionals).strip()):
        raise Failure(USAGE, "missing query")
    gmail = Gmail(args)
    hits, next_page = _list_pages(args, gmail, "messages", "10", q=query, labelIds=_system_labels(query))
    names = {label["id"]: label["name"] for label in gmail.get("labels")["labels"]} if hits else {}
    rows = []
    for hit in hits:
        message = gmail.get("messages", hit["id"], format="metadata", metadataHeaders=_HEADERS)
        date = header(message, "Date")
        if parsed := parsedate_tz(date):
            date = time.strftime("%Y-%m-%d %H:%M", time.localtime(mktime_tz(parsed)))
        row = hit | {"date": date, "from": header(message, "From"), "subject": header(message, "Subject")}
        row["labels"] = [names[label] for label in message.get("labelIds", ())]
        if not args.build.legacy:
            received = datetime.fromtimestamp(int(message["internalDate"]) / 1000, UTC)
            row["internalDateIso"] = received.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        rows.append({key: value for key, value in row.items() if value})
    return {"messages": rows, "nextPageToken": next_page}


def _system_labels(query: str) -> list[str]:
    """gog also narrows a search by the labels that it finds in the query, and overlooks a NOT before one."""
    words = query.lower().split()
    if "or" in words or "{" in query:
        return []
    return [label for word in words if (label := _QUERY_LABELS.get(word.strip("\"'(),[]")))]


def get_message(args: Args) -> Json:
    format_ = args.flag("format", "full")
    if format_ not in ("full", "metadata", "raw"):
        raise Failure(USAGE, f'invalid --format: "{format_}" (expected full|metadata|raw)')
    wanted = [*(args.flag("headers").split(",") if args.flag("headers") else _HEADERS), "List-Unsubscribe"]
    only = wanted if format_ == "metadata" else None
    message = Gmail(args).get("messages", args.positionals[0], format=format_, metadataHeaders=only)
    extras = {
        "body": body(message),
        "attachments": [
            {"filename": part.get("filename", "attachment"), "mimeType": part["mimeType"], "size": 0}
            | part["body"]
            for part in attachments(message)
        ],
    }
    headers = {name.lower().replace("-", "_"): header(message, name) for name in _HEADERS}
    return {"message": message, "headers": headers} | {key: value for key, value in extras.items() if value}


def get_thread(args: Args) -> Json:
    return {"thread": Gmail(args).get("threads", args.positionals[0], format="full"), "downloaded": None}


def save_attachment(args: Args) -> Json:
    message_id, attachment_id = args.positionals
    default = f"{args.folder('config')}/gmail-attachments/{message_id}_{attachment_id[:8]}_attachment.bin"
    path = os.path.expanduser(args.flag("out", default))
    data = download(Gmail(args), message_id, attachment_id)
    write_file(path, data)
    return {"path": path, "cached": False, "bytes": len(data)}


def list_drafts(args: Args) -> Json:
    found, next_page = _list_pages(args, Gmail(args), "drafts", "20")
    rows = [
        {"id": each["id"], "messageId": each["message"]["id"], "threadId": each["message"]["threadId"]}
        for each in found
    ]
    return {"drafts": rows, "nextPageToken": next_page}


def get_draft(args: Args) -> Json:
    return {"draft": Gmail(args).get("drafts", args.positionals[0], format="full")}


def get_setting(args: Args) -> Json:
    *_, family, verb = args.command.split(".")
    name = _SETTINGS[family]
    response = Gmail(args).get("settings", name)
    return {name: next(iter(response.values()), []) if verb == "list" else response}


def header(message: Json, name: str) -> str:
    headers = message.get("payload", {}).get("headers", ())
    return next((each.get("value", "") for each in headers if each["name"].lower() == name.lower()), "")


def body(message: Json) -> str:
    for kind in ("text/plain", "text/html"):
        for part in _parts(message.get("payload", {})):
            if part.get("mimeType") == kind and (data := part.get("body", {}).get("data")):
                return base64.urlsafe_b64decode(data).decode(errors="replace")
    return ""


def attachments(message: Json) -> list[Json]:
    return [part for part in _parts(message.get("payload", {})) if "attachmentId" in part.get("body", {})]


def download(gmail: Gmail, message_id: str, attachment_id: str) -> bytes:
    response = gmail.get("messages", message_id, "attachments", attachment_id)
    return base64.urlsafe_b64decode(response.get("data", ""))


def _parts(part: Json) -> Iterator[Json]:
    yield part
    for child in part.get("parts", ()):
        yield from _parts(child)


def _list_pages(args: Args, gmail: Gmail, kind: str, size: str, **query: object) -> tuple[list[Json], str]:
    size, token = args.flag("max", size), args.flag("page")
    if not size.isdecimal() or not int(size):
        raise Failure(USAGE, "--max must be > 0")
    items: list[Json] = []
    while True:
        page = gmail.get(kind, maxResults=size, pageToken=token, **query)
        items += page.get(kind, ())
        token = page.get("nextPageToken", "")
        if not (token and args.enabled("all")):
            return items, token
