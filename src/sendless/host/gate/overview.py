"""What waits for a person, for `sendless status`. Needs neither a lane nor a running gate."""

from sendless.host.common.timestamps import timestamp
from sendless.host.gate.config import GateConfig
from sendless.host.gate.store.approvals import Request, requests_in


def waiting(config: GateConfig) -> dict[str, list[dict[str, object]]]:
    found: dict[str, list[dict[str, object]]] = {"approvals": [], "escalations": [], "held_sends": []}
    with requests_in(config.state) as requests:
        for request in requests.waiting():
            group, facts = _described(request)
            place = {"id": request.id, "mailbox": request.mailbox, "time": timestamp(request.created)}
            found[group].append(place | facts)
    return found


def _described(request: Request) -> tuple[str, dict[str, object]]:
    if request.kind == "escalation":
        return "escalations", dict(request.detail)
    if request.state == "pending":
        return "approvals", {"tool": request.tool, "expires": timestamp(request.expires)}
    return "held_sends", {"draft_id": request.outcome["packet"]["draft_id"], "approver": request.approver}
