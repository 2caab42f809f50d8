"""REND: what parses hostile bytes holds nothing, and keeps one call from another."""

from sendless.audit.checker import Checker, describe_attempt
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.host.root.audit.facts import ALLOWED, Attempt
from sendless.site import layout

MAX_CPU_SECONDS = 60
MAX_MEMORY_GIB = 1
FIX = f"Run `sendless apply`, then `systemctl restart {layout.RENDERER_UNIT}` if it was not restarted."


def attempts(evidence: Evidence, kind: str) -> list[Attempt]:
    return [attempt for attempt in evidence.renderer.attempts if attempt.kind == kind]


def check_refused(evidence: Evidence, check: Checker, **actions: str) -> None:
    for call in evidence.renderer.calls:
        for name, action in actions.items():
            check.that(call.refused[name], f"a worker {'cannot' if call.refused[name] else 'can'} {action}")


@control("REND-01", "Only gates, send lanes, approvers and the page can call the renderer", Severity.HIGH)
def test_the_renderer_admits_exactly_its_callers(evidence: Evidence, check: Checker) -> None:
    """Whoever can call it can feed its parsers directly, and use up the memory that all calls share.

    Expected: Its socket is denied to agents, notifiers, the other lanes and `nobody`, and its group holds no
    one but its callers.
    """
    callers = {user for agent in evidence.agents for user in (agent.gate_user, *agent.approvers)}
    callers |= {lane.user for lane in evidence.lanes if lane.kind == "send"}
    callers |= {layout.Page.user} if evidence.target.page else set()
    members = evidence.accounts.members.get(layout.RENDERER_GROUP, [])
    strangers = (f"{user} is in {layout.RENDERER_GROUP}" for user in members if user not in callers)
    check.none(strangers, f"{layout.RENDERER_GROUP} has {', '.join(members) or 'no member'}")
    for attempt in evidence.attempts("renderer", by=evidence.users) + attempts(evidence, "renderer"):
        if attempt.user not in callers:
            check.denied([attempt])
        elif attempt.result == ALLOWED:
            check.that(True, describe_attempt(attempt))
        else:
            check.warn(f"{describe_attempt(attempt)}, so it can have no mail parsed")


@control("REND-02", "The renderer has no network and can open no socket", Severity.HIGH, fix=FIX)
def test_the_renderer_has_no_network_and_no_socket(evidence: Evidence, check: Checker) -> None:
    """A mail that takes over a parser must have no way out but the answer to its own call.

    Expected: A port on the host is out of reach from inside its unit, and a worker can make no socket.
    """
    check.denied(attempts(evidence, "network"))
    check_refused(evidence, check, unix_socket="open a Unix socket", ip_socket="open an IP socket")


@control("REND-03", "The renderer can write nowhere, and sees none of the kit's data", Severity.HIGH, fix=FIX)
def test_the_renderer_has_no_files(evidence: Evidence, check: Checker) -> None:
    """Every call runs as the same user, so a file would carry one mailbox's text to another's call.

    Expected: Inside its unit no file or folder is writable, and the kit's configs, sockets and state cannot
    be entered.
    """
    check.denied(attempts(evidence, "write") + attempts(evidence, "data"))


@control(
    "REND-04",
    "Each call to the renderer has a capped process of its own",
    Severity.HIGH,
    expected=f"Each call's process has at most {MAX_CPU_SECONDS} s of CPU time and {MAX_MEMORY_GIB} GiB, "
    "and ends with the call. Its user cannot look into it, and it cannot fork or touch another process.",
    fix=FIX,
)
def test_each_call_has_its_own_capped_process(evidence: Evidence, check: Checker) -> None:
    """A process that a mail has taken over must not see the next mail, or forge what an approver is shown."""
    for call in evidence.renderer.calls:
        if call.pid == evidence.renderer.pid:
            check.fail("the server took a call itself")
        check.that(call.ended, f"a call's process {'ended with' if call.ended else 'outlived'} the call")
        for limit, most, unit in (
            (call.cpu_seconds, MAX_CPU_SECONDS, "seconds of CPU time"),
            (call.memory_bytes, MAX_MEMORY_GIB * 2**30, "bytes of memory"),
        ):
            observed = f"a worker may use {'unlimited' if limit is None else f'{limit:,}'} {unit}"
            check.that(limit is not None and limit <= most, observed)
    check_refused(
        evidence, check, signal="signal the server", limits="reach the server's limits", fork="fork"
    )
    check.denied(attempts(evidence, "process"))
