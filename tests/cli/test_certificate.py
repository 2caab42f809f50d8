"""`sendless certificate`."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
import trustme

NAME, PATH = "mail1.example.com", "sendless/pages/mail1/tls"
STORE = ("certificate", "mail1", "chain.pem", "--key=key.pem")


def add_page(controller, more=""):
    page = f'agents = ["assistant"]\npage = {{ url = "https://{NAME}"{more} }}'
    controller.edit_site('agents = ["assistant"]', page, 'tools = "mail-only"', 'owners = ["dana"]')


def write(name=NAME, **validity):
    issued = trustme.CA().create_child_ca().issue_cert(name, **validity)
    Path("chain.pem").write_bytes(b"".join(each.bytes() for each in issued.cert_chain_pems))
    issued.private_key_pem.write_to_path("key.pem")


def test_a_chain_is_stored_once_however_it_was_saved(controller):
    add_page(controller)
    write("*.example.com")
    assert controller.json(*STORE)["changed"] is True
    both = Path("key.pem").read_text() + "Bag Attributes\n" + Path("chain.pem").read_text()
    Path("both.pem").write_text("\ufeff" + both, newline="\r\n")
    assert controller.json("certificate", "mail1", "both.pem")["changed"] is False
    assert controller.stored(PATH)["certificate"] == Path("chain.pem").read_text()
    assert "PRIVATE KEY" not in controller.succeeds(*STORE).output


@pytest.mark.parametrize(
    ("more", "certificate", "words"),
    [
        ("", {"name": "other.example.org"}, f"is not for {NAME}"),
        ("", {"not_after": datetime(2020, 1, 1, tzinfo=UTC)}, "expired on 2020-01-01"),
        (", behind_proxy = true", {}, "Give the certificate to the proxy"),
        (None, {}, "This host has no page"),
    ],
)
def test_one_that_would_not_serve_is_refused(controller, more, certificate, words):
    if more is not None:
        add_page(controller, more)
    write(**certificate)
    assert (words in controller.fails(2, *STORE), controller.stored(PATH)) == (True, None)
