"""What `status` says of a host's page."""

from dataclasses import replace
from datetime import timedelta

import pytest

from sendless.credentials.certificate import KeyPair
from sendless.errors import Exit
from sendless.host.root.apply.status import PageStatus
from sendless.site.layout import Target
from sendless.workflows import status
from sendless.workflows.metrics import prometheus_text
from tests.site.sample import site

URL = "https://mail1.example.com"
PAIR = KeyPair.self_signed("mail1.example.com")


def in_vault(days_left):
    return status.judge_certificate("mail1", PAIR, PAIR.chain[0].not_valid_after_utc - timedelta(days_left))


RUNNING = PageStatus([], None, in_vault(15).sha256)


def target(more=""):
    page = f'page = {{ url = "{URL}"{more} }}\naddress ='
    return Target(site("tools =", 'owners = ["dana"]\ntools =', "address =", page), "mail1")


@pytest.mark.parametrize(
    ("found", "certificate", "health", "words", "code"),
    [
        (RUNNING, in_vault(15), "ok", "", Exit.OK),
        (RUNNING, in_vault(13), "expiring", "sendless certificate mail1", Exit.FAILED),
        (RUNNING, in_vault(-1), "expired", "expired on", Exit.FAILED),
        (replace(RUNNING, credential_sha256="older"), in_vault(15), "behind", "sendless apply", Exit.FAILED),
        (replace(RUNNING, inactive_units=["a.socket"]), None, "down", "a.socket", Exit.FAILED),
        (replace(RUNNING, key_problem="Cloned."), in_vault(15), "undecryptable", "Cloned.", Exit.FAILED),
        (RUNNING, None, "unknown", "Vault", Exit.INCOMPLETE),
        (None, in_vault(15), "unknown", "did not answer", Exit.INCOMPLETE),
    ],
)
def test_the_pages_health_sets_the_exit_code_and_the_metric(found, certificate, health, words, code):
    page = status.page_state(target(), found, certificate)
    assert (page["url"], page["health"], words in (page["problem"] or "")) == (URL, health, True)
    host = {key: {} for key in ("lanes", "agents", "quota", "self_checks")}
    host |= {"problem": None if found else "Down.", "page": page}
    report = {"vault_problem": None if certificate else "Sealed.", "hosts": {"mail1": host}}
    assert status.exit_code(report) is code
    samples = [x[-3:] for x in prometheus_text(report).splitlines() if x.startswith("sendless_host_page")]
    assert samples == {"ok": ["1.0"], "unknown": []}.get(health, ["0.0"])


def test_a_page_behind_a_proxy_needs_no_certificate_and_a_host_without_one_has_none():
    assert (
        status.page_state(target(", behind_proxy = true"), PageStatus([], None, None), None)["health"] == "ok"
    )
    assert status.page_state(Target(site(), "mail1"), None, None) is None
