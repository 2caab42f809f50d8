"""The page's socket, its TLS, and its answers to a stranger."""

import http.client
import ssl
from contextlib import closing, suppress
from urllib.parse import urlsplit

from sendless.host.root.audit import listeners, running
from sendless.host.root.audit.facts import Listener, Page, PageAnswer, Unit
from sendless.host.root.audit.scope import PageProbe, PageScope
from sendless.host.root.audit.system import safe_message

MAX_BODY_BYTES = 1 << 20


def collect(scope: PageScope, units: dict[str, Unit]) -> Page:
    page = Page(listeners.describe(scope.socket_unit, scope.credential))
    if not running.main_pid(units, scope.unit):  # A connection would start it.
        page.listener.failure = f"{scope.unit} is not running"
        return page
    try:
        for probe in scope.probes:
            page.answers[probe.what] = _ask(scope, probe, page.listener)
        if scope.credential:
            page.old_protocol = _old_protocol(scope)
    except (OSError, http.client.HTTPException) as error:
        page.listener.failure = safe_message(error)
    return page


def _ask(scope: PageScope, probe: PageProbe, listener: Listener) -> PageAnswer:
    headers = {"Host": urlsplit(scope.url).netloc, "Content-Type": "application/x-www-form-urlencoded"}
    headers |= {"Origin": probe.origin} if probe.origin else {}
    with (
        listeners.connect(scope.address, scope.port) as tcp,
        closing(http.client.HTTPConnection("")) as client,
    ):
        client.sock = listeners.start_tls(tcp, listener) if scope.credential else tcp
        client.request(probe.method, probe.target, probe.body or None, headers)
        response = client.getresponse()
        body = response.read(MAX_BODY_BYTES).decode(errors="replace").lower()
    found = {name.lower(): value for name, value in response.headers.items()}
    found |= {"set-cookie": "(withheld)"} if "set-cookie" in found else {}
    return PageAnswer(response.status, found, [x for x in scope.accounts if x.lower() in body])


def _old_protocol(scope: PageScope) -> str | None:
    context = listeners.tls_client()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with (
        listeners.connect(scope.address, scope.port) as tcp,
        suppress(ssl.SSLError, ConnectionError),
        context.wrap_socket(tcp) as tls,
    ):
        return tls.version()
    return None
