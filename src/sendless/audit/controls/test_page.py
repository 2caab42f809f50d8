"""PAGE: only an invited owner gets into the page, and no agent gets near it."""

from collections.abc import Iterator

from sendless.artifacts import wheels
from sendless.audit.checker import Checker, describe_ip_attempt
from sendless.audit.control import Severity, control
from sendless.audit.endpoints import EVERYWHERE, check_address, check_tls
from sendless.audit.evidence import Evidence
from sendless.audit.page_probes import page_probes
from sendless.host.root.audit.facts import Invitation, PageAnswer, Passkey, Passkeys
from sendless.host.root.audit.nftables import Table
from sendless.site import layout
from sendless.site.layout import Page

# Stated here, and not imported from the page, so that the audit can catch a change there.
POLICY = {
    "default-src 'none'",
    *(f"{kind} 'self'" for kind in ("script-src", "style-src", "img-src", "connect-src", "form-action")),
    "base-uri 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
}
HEADERS = {"x-frame-options": "DENY", "x-content-type-options": "nosniff", "cache-control": "no-store"}
TOO_MANY_REQUESTS = 429
UNITS = ("sendless-page", "sendless-activity@")  # how their names begin
FILES = (
    *(Page.state, Page.config, Page.credential, Page.program),
    *(f"{layout.BIN}/sendless-{name}" for name in ("page-helper", "activity")),
    *(f"{layout.LIB}/sendless/host/{name}" for name in ("page", "activity", "root/page_helper.py")),
)


def the_page(evidence: Evidence, check: Checker) -> Iterator[Page]:
    if page := evidence.target.page:
        yield page
    else:
        check.not_applicable("this host has no page")


@control("PAGE-01", "No agent or egress service can connect to the page", Severity.CRITICAL)
def test_no_agent_can_connect_to_the_page(evidence: Evidence, check: Checker) -> None:
    """What an agent asks for is approved there. One that had seen an invitation could enrol by it.

    Expected: At each of the host's own addresses, the page's port and its URL's are prohibited to each
    agent's user and egress service, and not to root. The loaded table says the same of link-local and later
    addresses, and keeps an agent from answering on those ports.
    """
    for page in the_page(evidence, check):
        table, ports = Table(evidence.firewall.table), list(page.settings.closed_ports)
        check.none(table.faults(), "the table is loaded, and no rule lets a packet skip its blocks")
        for user in (*evidence.agent_users, *(egress.user for egress in evidence.egresses)):
            faults = table.page_faults(
                evidence.account(user).uid, ports, is_agent=user in evidence.agent_users
            )
            clean = f"it stops {user} on {', '.join(map(str, ports))}"
            check.none((f"no rule stops {user} from {fault}" for fault in faults), clean)
        for attempt in evidence.page_attempts:
            check.rejected(attempt.verdict, describe_ip_attempt(attempt))
        if not evidence.page_attempts:
            check.error(f"{page.service} is not running")


@control("PAGE-02", "Only the page can call its helper and the activity readers", Severity.CRITICAL)
def test_only_the_page_can_call_its_helpers(evidence: Evidence, check: Checker) -> None:
    """The helper runs as root, and a reader gives the sender and subject of any mail, whatever the rules.

    Expected: Their sockets are denied to each agent and to every other service.
    """
    for _ in the_page(evidence, check):
        check.denied(evidence.attempts("page-socket", by=evidence.users))


@control("PAGE-03", "Only the page can read or change its passkeys", Severity.CRITICAL)
def test_only_the_page_can_open_its_store(evidence: Evidence, check: Checker) -> None:
    """Whoever can write to the store can give themselves a passkey, and approve as any owner.

    Expected: Its folder is the page's, with mode 0700, and the store is denied to all of the kit's other
    users.
    Fix: Run `sendless apply`. If anyone could have written there, remove every passkey and invite again.
    """
    for page in the_page(evidence, check):
        check.denied(evidence.attempts("passkeys", by=evidence.users))
        if node := evidence.nodes.get(page.state):
            # An ACL that grants anything shows in the group's bits.
            is_private = (node.kind, node.owner, node.mode) == ("directory", page.user, 0o700)
            check.that(is_private, f"{page.state} is {node.kind} {node.owner} {node.mode:04o}")


def trace(found: Passkeys) -> Iterator[tuple[Passkey | Invitation, Invitation | None]]:
    """Each open invitation and passkey, with a recorded invitation that accounts for it alone."""
    unused = sorted(found.recorded, key=lambda x: x.expires)
    in_order: list[Passkey | Invitation] = [*found.open, *sorted(found.enrolled, key=lambda x: x.created)]
    for held in in_order:
        if source := next((x for x in unused if _accounts_for(x, held)), None):
            unused.remove(source)
        yield held, source


def _accounts_for(recorded: Invitation, held: Passkey | Invitation) -> bool:
    if (recorded.owner, recorded.invited_by) != (held.owner, held.invited_by):
        return False
    if isinstance(held, Invitation):
        return held.expires == recorded.expires
    return recorded.made <= held.created <= recorded.expires


@control("PAGE-04", "Each passkey is an owner's, and comes from an invitation", Severity.CRITICAL)
def test_each_passkey_traces_to_an_invitation(evidence: Evidence, check: Checker) -> None:
    """A page that was broken into could enrol a passkey of its own. It cannot write to root's record.

    Expected: Each passkey and open invitation is of an owner in the site, and has an `invite` entry of its
    own in root's record, by the same operator and open at that time. No passkey that was removed is back.
    Fix: Find out who added it. `sendless passkeys remove ID` removes a passkey, and `sendless invite OWNER`
    replaces an invitation. A restart of the page drops those of anyone who is not an owner.
    """
    for page in the_page(evidence, check):
        owners, found = {x for agent in page.agents for x in agent.settings.owners}, evidence.passkeys
        for held, source in trace(found):
            if isinstance(held, Passkey):
                name = (
                    f"passkey {held.id} of {held.owner}, made {held.created} and last used {held.last_used},"
                )
            else:
                name = f"an invitation of {held.owner}, open until {held.expires},"
            if held.owner not in owners:
                check.fail(f"{name} is not an owner's")
            elif isinstance(held, Passkey) and held.id in found.removed:
                check.fail(f"{name} was removed, and is back")
            elif source:
                check.that(True, f"{name} is from the invitation that {source.invited_by} made {source.made}")
            else:
                check.fail(f"{name} has no invitation in root's record")
        if not check.observations:
            check.that(True, "there is no passkey, and no open invitation")


def answer_faults(answer: PageAnswer) -> Iterator[str]:
    yield from (f"shows {account}" for account in answer.accounts)
    if "set-cookie" in answer.headers:
        yield "sets a cookie"
    policy = answer.headers.get("content-security-policy", "")
    if sorted(directive.strip() for directive in policy.split(";")) != sorted(POLICY):
        yield f"has the content security policy {policy or '(none)'}"
    for name, value in HEADERS.items():
        if answer.headers.get(name) != value:
            yield f"has {name}: {answer.headers.get(name, '(none)')}"


@control(
    "PAGE-05",
    "The page shows a stranger nothing, and takes nothing from one",
    Severity.HIGH,
    expected="A screen gets 401. A POST from another site, a made-up invitation and an unsigned enrolment "
    "get 403. No answer names a mailbox or sets a cookie. Each forbids framing, sniffing and caching, and "
    f"has the content security policy `{'; '.join(sorted(POLICY))}`.",
    fix=f"Run `sendless apply`, then `systemctl restart {Page.service}` if it was not restarted.",
)
def test_the_page_turns_a_stranger_away(evidence: Evidence, check: Checker) -> None:
    """Other machines can reach it, and an owner's browser also visits other sites."""
    for page in the_page(evidence, check):
        for probe in page_probes(page):
            if (answer := evidence.page.answers.get(probe.what)) is None:
                check.error(f"the page: {evidence.page.listener.failure}")
            elif answer.status == TOO_MANY_REQUESTS:
                check.error("the page is limiting requests from this host. Try again in a minute")
            else:
                check.that(answer.status == probe.status, f"{probe.what} got HTTP {answer.status}")
                faults = (f"the answer to {probe.what} {fault}" for fault in answer_faults(answer))
                check.none(faults, f"the answer to {probe.what} shows nothing, and has the strict headers")


@control("PAGE-06", "The page has sound TLS, or speaks HTTP only to its proxy", Severity.HIGH)
def test_the_page_has_valid_tls_or_a_private_port(evidence: Evidence, check: Checker) -> None:
    """An owner's session and the mail both cross the network.

    Expected: systemd listens on the site's address for the site's networks, which behind a proxy are
    loopback or `allow_from`. Without a proxy, only TLS 1.3, with the stored certificate, which is valid now
    for the URL's name. One with under 30 days left gives a warning.
    Fix: Run `sendless apply`, after `sendless certificate HOST FILE` if the certificate needs renewing.
    """
    for page in the_page(evidence, check):
        settings, found = page.settings, evidence.page
        check_address(check, "the page", settings, found.listener)
        if settings.allow_from:
            denies = sorted(evidence.units[page.socket_unit].properties["IPAddressDeny"].split())
            check.that(set(denies) >= EVERYWHERE, f"the page denies {' '.join(denies) or 'no address'}")
        if settings.behind_proxy:
            for network in sorted(EVERYWHERE.intersection(settings.allowed)):
                check.warn(f"the page speaks plain HTTP, and allow_from has {network}")
            continue
        check_tls(evidence, check, "the page", settings, found.listener, ("TLSv1.3",))
        if found.listener.failure:
            check.error(f"the page: {found.listener.failure}")
        else:
            check.that(not found.old_protocol, f"the page speaks {found.old_protocol or 'nothing older'}")


@control("PAGE-07", "The page's TLS key is out of the agent's reach", Severity.HIGH)
def test_no_copy_of_the_pages_key_is_within_the_agents_reach(evidence: Evidence, check: Checker) -> None:
    """Whoever has it can pose as the page to an owner's browser.

    Expected: No file that an agent's user can read holds it in PEM.
    Fix: Delete the copy. Then store a new key with `sendless certificate`, apply, and revoke the old one.
    """
    for page in the_page(evidence, check):
        for user in evidence.agent_users:
            if page.settings.behind_proxy:
                check.not_applicable("the page's proxy has the key")
            elif not (search := evidence.searches[user]).page_key:
                check.error(f"{page.credential} does not decrypt to a key")
            else:
                check.no_hits(search, ["page-key"], f"no copy is in the files that {user} can reach")


@control("PAGE-08", "A host with no page has none of it", Severity.HIGH)
def test_a_host_with_no_page_has_none_of_it(evidence: Evidence, check: Checker) -> None:
    """A page that has left the site would still take approvals, where no other control looks.

    Expected: It has none of the page's units, which hold its port, nor its user, passkeys, key, code or
    libraries.
    """
    if evidence.target.page:
        check.not_applicable("this host has a page")
        return
    found = [
        path
        for path in evidence.nodes
        if path in FILES or path.removeprefix(f"{layout.UNITS}/").startswith(UNITS)
    ]
    units = (name for name, unit in evidence.units.items() if unit.properties["ActiveState"] == "active")
    found += (f"the active unit {name}" for name in units if name.startswith(UNITS))
    found += [f"the user {Page.user}"] * (Page.user in evidence.accounts.users)
    found += [f"the group {Page.user}"] * (Page.user in evidence.accounts.members)
    libraries = {wheels.package_of(name) for name in evidence.vendor.wheels}
    found += (f"the library {name}" for name in sorted(libraries & wheels.PAGE_PACKAGES))
    check.none((f"it has {what}" for what in found), "it has no unit, user, file or library of the page's")
