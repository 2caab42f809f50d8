"""Requests and mail for the tests of a running lane."""

from email.message import EmailMessage

import pytest

from sendless.host.common.wire import LaneError
from tests.host.lane.running import ACCOUNT

DRAFT = {"to": ["client@example.com"], "subject": "Hi", "text": "Hello"}


def lane_error(call, *arguments):
    with pytest.raises(LaneError) as caught:
        call(*arguments)
    return caught.value


def read(lane, *requests, agent="assistant"):
    requests = list(requests) or [{"method": "labels.list"}]
    return lane.client.call("read", {"agent": agent, "priority": "normal", "requests": requests}).result


def deliver(google):
    message = EmailMessage()
    for name, value in {
        "From": "client@example.com",
        "Subject": "Invoice",
        "Message-ID": "<1@example.com>",
    }.items():
        message[name] = value
    message.set_content("See the attachment.")
    message.add_attachment(b"\0\xff" * 70_000, "application", "pdf", filename="invoice.pdf")
    return google.deliver(ACCOUNT, message.as_bytes())
