"""Gmail's quota: what a mailbox may spend in a minute, and the price of each request.

The figures are from developers.google.com/workspace/gmail/api/reference/quota, and from copies of that page.
"""

from collections.abc import Mapping
from typing import Any

UNITS_PER_MINUTE = 6000  # for a Cloud project made since May 2026. An older one has 15,000.

_PRICES = {
    "drafts.create": 10,
    "drafts.delete": 10,
    "drafts.get": 20,
    "drafts.list": 5,
    "drafts.send": 100,
    "drafts.update": 15,
    "getProfile": 1,
    "history.list": 2,
    "labels.create": 5,
    "labels.list": 1,
    "messages.attachments.get": 20,
    "messages.batchModify": 50,
    "messages.get": 20,
    "messages.list": 5,
    "messages.modify": 5,
    "messages.send": 100,
    "settings.filters.create": 5,
    "settings.filters.delete": 5,
    "settings.get": 1,  # any read of settings
    "threads.get": 40,
    "threads.list": 10,
    "threads.modify": 10,
}
_WITH_CONTENT = {"drafts.get": 60, "messages.get": 60, "threads.get": 120}  # in the format full or raw

# The requests that gog makes for an operation, whatever its arguments.
_GOG_REQUESTS = {
    "list_labels": ("labels.list",),
    "search": ("messages.list", "labels.list"),
    "get_message": ("messages.get",),
    "list_filters": ("settings.get",),
    "get_auto_forwarding": ("settings.get",),
    "get_vacation": ("settings.get",),
    "list_drafts": ("drafts.list",),
    "get_draft": ("drafts.get",),
    "create_draft": ("settings.get", "drafts.create"),
    "update_draft": ("drafts.get", "settings.get", "drafts.update"),
    "create_label": ("labels.list", "labels.create"),
    "modify_message": ("labels.list", "messages.modify"),
    "modify_thread": ("labels.list", "threads.modify"),
    "send_draft": ("drafts.send",),
}


def price(method: str, format: str | None = None) -> int:
    """Gmail's default format is full."""
    return (
        _PRICES[method] if format in ("metadata", "minimal") else _WITH_CONTENT.get(method, _PRICES[method])
    )


def gog_price(operation: str, arguments: Mapping[str, Any]) -> int:
    """gog also fetches the headers of each hit of a search, and of the message that a draft answers."""
    lookups: int = arguments.get("max", 0) + bool(arguments.get("reply_to_message_id"))
    fixed = sum(price(method, arguments.get("format")) for method in _GOG_REQUESTS[operation])
    return fixed + lookups * price("messages.get", "metadata")
