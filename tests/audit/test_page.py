"""The judgements behind the PAGE controls, with no host."""

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from sendless.audit.checker import Checker, Outcome
from sendless.audit.controls.test_page import HEADERS, POLICY
from sendless.audit.endpoints import check_address
from sendless.audit.page_probes import page_probes
from sendless.host.root.audit import credentials, facts
from sendless.host.root.audit.facts import Invitation, Passkey, Passkeys
from sendless.site.page import Page
from tests.audit.test_services import evidence_with, observed
from tests.roles.targets import target_with_no_extras
from tests.roles.test_page import target_with_a_page


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    return target_with_a_page(tmp_path_factory.mktemp("site"))


def at(hour):
    return f"2020-01-01T{hour:02}:00:00Z"


def invited(start, end, owner="dana", by="ops"):
    return Invitation(owner, by, at(end), at(start))


def passkey(hour, owner="dana"):
    return Passkey(f"key{hour}", owner, "ops", at(hour), at(hour))


@pytest.mark.parametrize(
    ("enrolled", "recorded", "faults"),
    [
        ([], [], []),
        ([passkey(2)], [invited(1, 3)], []),
        ([passkey(2), passkey(5)], [invited(1, 9), invited(1, 3)], []),
        ([passkey(2)], [], ["has no invitation"]),
        ([passkey(2), passkey(3)], [invited(1, 3)], ["has no invitation"]),
        ([passkey(4)], [invited(1, 3)], ["has no invitation"]),
        ([passkey(0)], [invited(1, 3)], ["has no invitation"]),
        ([passkey(2)], [invited(1, 3, owner="erin")], ["has no invitation"]),
        ([passkey(2)], [invited(1, 3, by="another")], ["has no invitation"]),
        ([passkey(2, "erin")], [invited(1, 3, "erin")], ["is not an owner's"]),
        ([passkey(7)], [invited(1, 9)], ["was removed"]),
    ],
)
def test_each_passkey_needs_an_invitation_of_its_own(target, enrolled, recorded, faults):
    evidence = evidence_with(target.site, passkeys=Passkeys(enrolled, [], recorded, removed=["key7"]))
    found = observed("PAGE-04", evidence)
    assert [fault in text for fault, text in zip(faults, found, strict=True)] == [True] * len(faults)
    assert observed("PAGE-04", evidence, Outcome.ERROR) == []


@pytest.mark.parametrize(("enrolled", "expires", "faults"), [([], 3, 0), ([], 9, 1), ([passkey(2)], 3, 1)])
def test_an_open_invitation_is_as_recorded_and_has_made_no_passkey(target, enrolled, expires, faults):
    found = Passkeys(enrolled, [Invitation("dana", "ops", at(expires))], [invited(1, 3)], [])
    assert len(observed("PAGE-04", evidence_with(target.site, passkeys=found))) == faults


@pytest.mark.parametrize(("status", "outcome"), [(None, "pass"), (200, "fail"), (429, "error")])
def test_a_probe_that_met_the_rate_limit_proves_nothing(target, status, outcome):
    headers = HEADERS | {"content-security-policy": "; ".join(POLICY)}
    answers = {x.what: facts.PageAnswer(status or x.status, headers, []) for x in page_probes(target.page)}
    evidence = evidence_with(target.site, page=facts.Page(facts.Listener("", "", "", False), answers))
    assert next(x for x in Outcome if observed("PAGE-05", evidence, x)) == outcome


def test_without_a_page_only_the_last_control_applies(tmp_path):
    evidence = evidence_with(target_with_no_extras(tmp_path).site)
    for number in range(1, 8):
        assert observed(f"PAGE-0{number}", evidence, Outcome.NOT_APPLICABLE) == ["this host has no page"]
    assert observed("PAGE-08", evidence, Outcome.ERROR) != []


@pytest.mark.parametrize(("more", "outcome"), [("", "pass"), (" 192.0.2.0/24", "fail")])
def test_networks_are_compared_as_systemd_merges_them(more, outcome):
    page, check = Page(url="http://localhost", behind_proxy=True, allow_from=["127.0.0.9"]), Checker()
    listener = facts.Listener("127.0.0.1:380 (Stream)", f"127.0.0.0/8 ::1/128{more}", "", False)
    check_address(check, "the page", page, listener)
    assert [each.outcome for each in check.observations] == ["pass", outcome]


@pytest.mark.parametrize(
    "generate",
    [
        lambda: ec.generate_private_key(ec.SECP256R1()),
        lambda: ec.generate_private_key(ec.SECP384R1()),
        lambda: rsa.generate_private_key(65537, 2048),
    ],
    ids=["P-256", "P-384", "RSA"],
)
def test_a_tls_key_is_known_in_either_encoding_and_no_other_key_is_taken_for_it(generate):
    def encodings(key):
        formats = (serialization.PrivateFormat.PKCS8, serialization.PrivateFormat.TraditionalOpenSSL)
        return [
            key.private_bytes(serialization.Encoding.PEM, x, serialization.NoEncryption()) for x in formats
        ]

    ours, other, certificate = encodings(generate()), encodings(generate()), trustme.CA().cert_pem.bytes()
    mark = credentials.tls_key_mark(ours[0] + certificate)
    found = [credentials.holds_tls_key(certificate + pem, mark) for pem in (*ours, *other)]
    assert found == [True, True, False, False]
