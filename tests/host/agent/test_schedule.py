"""How a run ends. The replies are those of the pinned OpenClaw, shortened."""

import json
import socket
from datetime import UTC, datetime

import pytest

from sendless.host.agent import schedule
from sendless.host.common.routine_runs import Exit

SENT = {"status": "ok", "deliveryStatus": {"status": "sent"}}
SILENT = {"status": "error", "result": {"meta": {"finalAssistantRawText": "NO_REPLY"}}}


def error(message):
    return {"ok": False, "error": {"type": "cli_error", "message": message}}


@pytest.mark.parametrize(
    ("code", "reply", "delivers", "outcome"),
    [
        (0, SENT, True, Exit.OK),
        (0, {"status": "ok"}, False, Exit.OK),
        (0, {"status": "ok"}, True, Exit.UNDELIVERED),
        (0, {"deliveryStatus": {"status": "suppressed"}}, True, Exit.UNDELIVERED),
        (1, SILENT, False, Exit.OK),
        (1, SENT | SILENT, True, Exit.FAILED),  # What was sent is OpenClaw's error.
        (1, error("Call to 'sendMessage' failed! (403: Forbidden)"), True, Exit.UNDELIVERED),
        (1, error("Failed to fetch media from https://a.example/b.png"), True, Exit.UNDELIVERED),
        (1, error("gateway timeout after 630000ms"), True, Exit.TIMEOUT),
        (1, error("The AI service is temporarily overloaded."), False, Exit.FAILED),
        (134, None, False, Exit.FAILED),
    ],
)
def test_openclaws_reply_gives_the_outcome(code, reply, delivers, outcome):
    assert schedule.judge(code, json.dumps(reply).encode() if reply else b"", delivers) is outcome


@pytest.mark.parametrize(("hour", "outcome"), [(8, Exit.SKIPPED), (9, Exit.NO_GATEWAY)])
def test_no_turn_starts_outside_the_hours_or_without_a_gateway(tmp_path, monkeypatch, hour, outcome):
    monkeypatch.setattr(schedule.time, "time", datetime(2027, 1, 4, hour, tzinfo=UTC).timestamp)
    monkeypatch.setattr(schedule, "READY_TIMEOUT_SECONDS", 0.01)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hours = {"timezone": "UTC", "start": "09:00", "end": "17:00"}
        config = {"command": "/nonexistent", "port": closed.getsockname()[1], "prompt": "Go", "hours": hours}
        (path := tmp_path / "routine.json").write_text(json.dumps(config | {"delivery": None}))
        assert schedule.main([str(path)]) is outcome
