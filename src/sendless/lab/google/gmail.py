"""Gmail's REST calls, each with the name and the scopes that Google's reference gives for it."""

import html
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice

from werkzeug.routing import Map, Rule

from sendless.host.common.quota import price
from sendless.lab import web
from sendless.lab.google.mailbox import SYSTEM_LABELS, Mailbox, Message
from sendless.lab.google.wire import Request, api_error, decode, encode, invalid, not_found
from sendless.lab.web import Json

FULL_ACCESS = "https://mail.google.com/"
SCOPE_PREFIX = "https://www.googleapis.com/auth/gmail."

Handler = Callable[..., Json | None]
_ROUTES = Map()


def resolve(
    request: Request, path: str, granted: Collection[str]
) -> tuple[int, Callable[[Mailbox], Json | None]]:
    """The price and handler of a request for `path`, the part after users/me/, with the `granted` scopes."""
    endpoint, ids = web.match(_ROUTES, request.method, f"/{path}")
    if not endpoint:
        raise not_found()
    handler, name, accepted = endpoint
    _check_scopes(request, accepted.intersection(granted), single_item=bool(ids))
    return price(name, request.get("format").lower()), lambda mailbox: handler(mailbox, request, **ids)


def _check_scopes(request: Request, usable: frozenset[str], *, single_item: bool) -> None:
    if not usable:
        challenge = {"WWW-Authenticate": 'Bearer error="insufficient_scope"'}
        text = "Request had insufficient authentication scopes."
        raise api_error(403, "insufficientPermissions", text, challenge)
    if usable == {SCOPE_PREFIX + "metadata"}:
        if request.get("q"):
            raise api_error(403, "forbidden", "Metadata scope does not support 'q' parameter")
        if single_item and (format_ := request.get("format", "full").upper()) in ("FULL", "RAW"):
            raise api_error(403, "forbidden", f"Metadata scope doesn't allow format {format_}")


def _route(name: str, method: str, path: str, scopes: str) -> Callable[[Handler], Handler]:
    accepted = frozenset(SCOPE_PREFIX + scope for scope in scopes.split())
    if "modify" in scopes:  # full access covers everything but changes to settings
        accepted |= {FULL_ACCESS}

    def register(handler: Handler) -> Handler:
        _ROUTES.add(Rule(f"/{path}", methods=[method], endpoint=(handler, name, accepted)))
        return handler

    return register


def _message_ids(message: Message) -> Json:
    return {"id": message.id, "threadId": message.thread_id}


def _message_summary(message: Message) -> Json:
    return _message_ids(message) | ({"labelIds": list(message.labels)} if message.labels else {})


def _message_resource(message: Message, request: Request) -> Json:
    resource = _message_summary(message) | {
        "snippet": html.escape(message.root.text[:200]).replace("&#x27;", "&#39;"),
        "sizeEstimate": len(message.raw),
        "historyId": str(message.history_id),
        "internalDate": str(int(message.received * 1000)),
    }
    match request.get("format", "full").lower():
        case "full":
            resource["payload"] = message.root.payload()
        case "metadata":
            wanted = {name.lower() for name in request.query.get("metadataHeaders", ())}
            headers = message.root.header_list(only=wanted)
            resource["payload"] = {"mimeType": message.root.mime_type, "headers": headers}
        case "raw":
            resource["raw"] = encode(message.raw)
        case "minimal":
            pass
        case other:
            raise invalid(f"Invalid value at 'format', \"{other}\"")
    return resource


def _search(mailbox: Mailbox, request: Request) -> Iterator[Message]:
    labels = set(request.query.get("labelIds", ()))
    include_spam_trash = request.get("includeSpamTrash") == "true" or bool(labels & {"SPAM", "TRASH"})
    hits = mailbox.search(request.get("q"), include_spam_trash=include_spam_trash)
    return (hit for hit in hits if labels <= set(hit.labels))


def _page_size(request: Request) -> int:
    if not (size := request.get("maxResults", "100")).isdecimal() or not int(size):
        raise invalid("Invalid maxResults")
    return min(int(size), 500)


def _page(key: str, hits: Iterable[Message], request: Request, describe: Callable[[Message], Json]) -> Json:
    """A token names the page's last message. Gmail's order is not strict, so neighbours change places."""
    if (token := request.get("pageToken")) and not token.isdecimal():
        raise invalid("Invalid pageToken")
    size = _page_size(request)
    found = list(islice((hit for hit in hits if not token or int(hit.id, 16) < int(token)), size + 1))
    page: Json = {"resultSizeEstimate": 201 if found[size:] else len(found)}
    if found:  # Google leaves an empty list out
        page[key] = [
            describe(hit) for _, hit in sorted(enumerate(found[:size]), key=lambda each: each[0] ^ 1)
        ]
    if found[size:]:
        page["nextPageToken"] = f"{int(found[size - 1].id, 16):020}"
    return page


def _parse_message(message: Json) -> tuple[bytes, str]:
    if not message.get("raw"):
        raise invalid("'raw' RFC822 payload message string or uploading message via /upload/* URL required")
    try:
        return decode(message["raw"]), message.get("threadId", "")
    except ValueError:
        raise invalid("Invalid value at 'raw' (TYPE_BYTES), Base64 decoding failed") from None


def _modify_labels(mailbox: Mailbox, messages: list[Message], request: Request) -> None:
    mailbox.modify(messages, request.body.get("addLabelIds") or (), request.body.get("removeLabelIds") or ())


def _label_resource(mailbox: Mailbox, label: str) -> Json:
    kind = "system" if label in SYSTEM_LABELS else "user"
    return {"id": label, "name": mailbox.labels[label], "type": kind}


@_route("getProfile", "GET", "profile", "readonly modify compose metadata")
def _profile(mailbox: Mailbox, request: Request) -> Json:
    totals = {"messagesTotal": len(mailbox.messages), "historyId": str(mailbox.history.id)}
    return {"emailAddress": mailbox.account, **totals}


@_route("history.list", "GET", "history", "readonly modify metadata")
def _list_history(mailbox: Mailbox, request: Request) -> Json:
    if not (start := request.get("pageToken") or request.get("startHistoryId")).isdecimal():
        raise invalid("Invalid startHistoryId")
    records, size = mailbox.history.since(int(start)), _page_size(request)
    page = {"history": records[:size], "nextPageToken": records[size:] and records[size - 1]["id"]}
    return {"historyId": str(mailbox.history.id)} | {key: value for key, value in page.items() if value}


@_route("messages.list", "GET", "messages", "readonly modify metadata")
def _list_messages(mailbox: Mailbox, request: Request) -> Json:
    return _page("messages", _search(mailbox, request), request, _message_ids)


@_route("messages.get", "GET", "messages/<message_id>", "readonly modify metadata")
def _get_message(mailbox: Mailbox, request: Request, message_id: str) -> Json:
    return _message_resource(mailbox.message(message_id), request)


@_route(
    "messages.attachments.get", "GET", "messages/<message_id>/attachments/<attachment_id>", "readonly modify"
)
def _get_attachment(mailbox: Mailbox, request: Request, message_id: str, attachment_id: str) -> Json:
    data = mailbox.message(message_id).root.attachment(attachment_id)
    if data is None:
        raise invalid("Invalid attachment token")
    return {"size": len(data), "data": encode(data)}


@_route("messages.send", "POST", "messages/send", "modify compose send")
def _send(mailbox: Mailbox, request: Request) -> Json:
    return _message_summary(mailbox.send(*_parse_message(request.body)))


@_route("messages.modify", "POST", "messages/<message_id>/modify", "modify")
def _modify_message(mailbox: Mailbox, request: Request, message_id: str) -> Json:
    _modify_labels(mailbox, [mailbox.message(message_id)], request)
    return _message_summary(mailbox.message(message_id))


@_route("messages.batchModify", "POST", "messages/batchModify", "modify")
def _modify_messages(mailbox: Mailbox, request: Request) -> None:
    ids = request.body.get("ids", ())
    _modify_labels(mailbox, [mailbox.messages[each] for each in ids if each in mailbox.messages], request)


@_route("threads.list", "GET", "threads", "readonly modify metadata")
def _list_threads(mailbox: Mailbox, request: Request) -> Json:
    newest: dict[str, Message] = {}
    hits = (hit for hit in _search(mailbox, request) if newest.setdefault(hit.thread_id, hit) is hit)
    return _page("threads", hits, request, lambda hit: {"id": hit.thread_id})


@_route("threads.get", "GET", "threads/<thread_id>", "readonly modify metadata")
def _get_thread(mailbox: Mailbox, request: Request, thread_id: str) -> Json:
    if request.get("format").lower() == "raw":
        raise invalid("Invalid value at 'format', \"raw\"")
    messages = [_message_resource(message, request) for message in mailbox.thread(thread_id)]
    return {"id": thread_id, "messages": messages}


@_route("threads.modify", "POST", "threads/<thread_id>/modify", "modify")
def _modify_thread(mailbox: Mailbox, request: Request, thread_id: str) -> Json:
    _modify_labels(mailbox, mailbox.thread(thread_id), request)
    return {"id": thread_id, "messages": [_message_summary(message) for message in mailbox.thread(thread_id)]}


@_route("drafts.list", "GET", "drafts", "readonly modify compose")
def _list_drafts(mailbox: Mailbox, request: Request) -> Json:
    ids = {message.id: draft_id for draft_id, message in mailbox.drafts.items()}
    hits = mailbox.search(f"in:drafts {request.get('q')}")
    return _page("drafts", hits, request, lambda hit: {"id": ids[hit.id], "message": _message_ids(hit)})


@_route("drafts.get", "GET", "drafts/<draft_id>", "readonly modify compose")
def _get_draft(mailbox: Mailbox, request: Request, draft_id: str) -> Json:
    return {"id": draft_id, "message": _message_resource(mailbox.draft(draft_id), request)}


@_route("drafts.create", "POST", "drafts", "modify compose")
def _create_draft(mailbox: Mailbox, request: Request) -> Json:
    draft_id = mailbox.create_draft(*_parse_message(request.body.get("message", {})))
    return {"id": draft_id, "message": _message_summary(mailbox.draft(draft_id))}


@_route("drafts.update", "PUT", "drafts/<draft_id>", "modify compose")
def _update_draft(mailbox: Mailbox, request: Request, draft_id: str) -> Json:
    message = mailbox.update_draft(draft_id, *_parse_message(request.body.get("message", {})))
    return {"id": draft_id, "message": _message_summary(message)}


@_route("drafts.delete", "DELETE", "drafts/<draft_id>", "modify compose")
def _delete_draft(mailbox: Mailbox, request: Request, draft_id: str) -> None:
    mailbox.delete_draft(draft_id)


@_route("drafts.send", "POST", "drafts/send", "modify compose")
def _send_draft(mailbox: Mailbox, request: Request) -> Json:
    return _message_summary(mailbox.send_draft(request.body.get("id", "")))


@_route("labels.list", "GET", "labels", "readonly modify labels metadata")
def _list_labels(mailbox: Mailbox, request: Request) -> Json:
    return {"labels": [_label_resource(mailbox, label) for label in mailbox.labels]}


@_route("labels.create", "POST", "labels", "modify labels")
def _create_label(mailbox: Mailbox, request: Request) -> Json:
    return request.body | {"id": mailbox.create_label(request.body.get("name", ""))}


@_route("settings.get", "GET", "settings/<name>", "readonly modify settings.basic")
def _get_setting(mailbox: Mailbox, request: Request, name: str) -> Json:
    if name == "delegates":
        text = "Access restricted to service accounts that have been delegated domain-wide authority"
        raise api_error(403, "forbidden", text)
    if name not in mailbox.settings:
        raise not_found()
    value = mailbox.settings[name]
    if isinstance(value, dict):
        return value
    return {"filter" if name == "filters" else name: value} if value else {}


@_route("settings.filters.create", "POST", "settings/filters", "settings.basic")
def _create_filter(mailbox: Mailbox, request: Request) -> Json:
    if not (request.body.get("criteria") and request.body.get("action")):
        raise invalid("Filter doesn't have any criteria or actions")
    filters = mailbox.settings["filters"]
    if any(existing | {"id": ""} == request.body | {"id": ""} for existing in filters):
        raise api_error(400, "failedPrecondition", "Filter already exists")
    action = request.body["action"]
    for label in (*action.get("addLabelIds", ()), *action.get("removeLabelIds", ())):
        if label not in mailbox.labels:
            raise invalid(f"Invalid label {label}")
    created = request.body | {"id": f"ANe1Bm{secrets.token_urlsafe(18)}"}
    filters.append(created)
    return created


@_route("settings.filters.delete", "DELETE", "settings/filters/<filter_id>", "settings.basic")
def _delete_filter(mailbox: Mailbox, request: Request, filter_id: str) -> None:
    kept = [existing for existing in mailbox.settings["filters"] if existing["id"] != filter_id]
    if len(kept) == len(mailbox.settings["filters"]):
        raise not_found()
    mailbox.settings["filters"] = kept
