import pytest

from sendless.errors import BadInput
from tests.site.sample import site

ACCOUNT = "ops@example.com"
BILLING = '{ to = "Billing@example.com", label = "Agents/Billing", skip_inbox = true }'


@pytest.mark.parametrize(
    ("account", "declared", "words"),
    [
        (ACCOUNT, '{ to = "OPS@example.com", label = "A" }', "the mailbox's own address"),
        ("first.last@gmail.com", '{ to = "firstlast@googlemail.com", label = "A" }', "own address"),
        (ACCOUNT, '{ to = "a@example.com", label = "A", forward = "x@example.net" }', "cannot forward"),
        (ACCOUNT, '{ to = "a@example.com OR is:unread", label = "A" }', "not a mail address"),
        (ACCOUNT, '{ to = "a@example.com", label = "Trash" }', "Gmail's own labels"),
        (ACCOUNT, '{ to = "a@example.com", label = "A//B" }', "not a label's name"),
        (ACCOUNT, '{ to = "a@example.com", label = "A", skip_inbx = true }', 'Did you mean "skip_inbox"'),
        (ACCOUNT, f"{BILLING}, {BILLING.lower()}", "listed twice"),
    ],
)
def test_a_filter_that_could_take_or_leak_the_owners_mail_is_refused(account, declared, words):
    table = f"[mailboxes.team.mailroom]\nfilters = [{declared}]"
    with pytest.raises(BadInput, match=f"mailboxes.team.*{words}"):
        site(ACCOUNT, account, "[agents.assistant]", f"{table}\n[agents.assistant]")
