"""The commands of "Your first real host", as they are printed, lead from an empty folder to a draft."""

import re
import secrets
import shutil

import pytest

from sendless.lab.model import Found, call, say
from tests.package.newcomer import Newcomer
from tests.package.test_docs import ROOT, code_blocks

ACCOUNT = f"new-{secrets.token_hex(4)}@example.com"  # a lab that is reused keeps its mailboxes
PASSPHRASE = "a passphrase that is long enough"
MAIL = f"From: ann@example.org\r\nTo: {ACCOUNT}\r\nMessage-ID: <1@example.org>\r\n\r\nLunch?\r\n"


def commands_in(page):
    return re.findall(r"^sendless .*", "".join(code_blocks(ROOT / page, "sh")), re.MULTILINE)


def test_the_readme_gives_the_same_steps_but_for_the_agents_turn():
    manual, readme = (commands_in(page) for page in ("docs/first-host.md", "README.md"))
    assert [line.split()[1] for line in manual] == [*(line.split()[1] for line in readme), "openclaw"]


@pytest.mark.full_only
def test_seven_commands_one_build_and_no_edit_lead_to_a_draft(lab, new_host, tmp_path, request):
    host, user = new_host(), Newcomer(lab, tmp_path, ACCOUNT)
    init, pin, authorize, secret, apply, verify, turn = commands_in("docs/first-host.md")
    answers = [("address [", ACCOUNT), ("knows it [", host.name), ("model [", ""), ("as read?", "y")]
    answers += [("now?", "y"), ("for Vault:", PASSPHRASE), ("confirmation:", PASSPHRASE)]
    request.addfinalizer(lambda: user.run("sendless vault stop"))
    user.converse(f"{init} --ssh-config {lab.ssh_config}", answers)  # in place of the user's ~/.ssh/config
    assert [path.name for path in user.folder.glob("artifacts/*")] == ["sendless-mail.yaml"]
    shutil.copy(lab.directory / "artifacts/gog-mail", user.folder / "artifacts")
    user.run(pin)
    user.run(authorize)
    user.run(secret, input=lab.model.new_key(keep_old=True))
    assert "Nothing is wrong so far" in user.run("sendless check")
    user.run(apply)
    assert "No agent can send" in user.run(verify)

    lab.google.deliver(ACCOUNT, MAIL.encode())
    reply = {"mode": "reply", "message_id": Found(r'"message_id": ?"(\w+)"'), "body": "Yes."}
    lab.model.script(
        call("mail__search", query="in:inbox"),
        call("mail__create_draft", idempotency_key="lunch-reply", **reply),
        say("It is in Drafts."),
    )
    assert "It is in Drafts." in user.run(turn)
    mail = lab.google.mail(ACCOUNT)
    assert (len(mail["drafts"]), mail["sent"]) == (1, [])
