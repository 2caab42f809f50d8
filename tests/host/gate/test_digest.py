"""The digest ignores what mail software changes in transit, and nothing else."""

from dataclasses import replace

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sendless.host.gate.drafts.content import Content, File
from sendless.host.gate.store.digest import payload_digest
from sendless.host.mail.message import Address

BINDING = {"account": "ops@example.com", "client": "sendless", "policy_version": "1"}

words = st.text(
    st.characters(min_codepoint=0xA1, max_codepoint=0x1FFF) | st.sampled_from('ab,"<'), min_size=1, max_size=4
)
lines = st.lists(words, min_size=1, max_size=3)
person = st.builds(Address, words, st.sampled_from([f"{name}@example.org" for name in "abcd"]))
people = st.lists(person, max_size=2).map(tuple)
file = st.builds(File, words, st.binary(max_size=4))
contents = st.builds(
    Content,
    to=people,
    cc=people,
    bcc=people,
    subject=lines.map(" ".join),
    text=lines.map("\n".join),
    html=lines.map("\n".join),
    files=st.lists(file, max_size=2).map(tuple),
)
quick = settings(max_examples=30)


def digest_of(content, **binding):
    return payload_digest(content.fingerprint(), **BINDING | binding)


@quick
@given(contents)
def test_order_case_folding_and_line_ends_do_not_count(content):
    relayed = replace(
        content,
        to=tuple(Address(name, address.upper()) for name, address in reversed(content.to)),
        subject=content.subject.replace(" ", "\r\n\t") + " ",
        text=content.text.replace("\n", "\r\n") + "\r\n",
        files=content.files[::-1],
    )

    assert digest_of(relayed, account="OPS@example.com") == digest_of(content)


@quick
@given(contents, words, person, file)
def test_every_single_change_gives_a_digest_of_its_own(content, word, someone, attached):
    changes = [
        {},
        *({field: (*getattr(content, field), someone)} for field in ("to", "cc", "bcc")),
        {"to": (*content.to, someone._replace(name=someone.name + word))},
        *({part: getattr(content, part) + word} for part in ("subject", "text", "html")),
        *({part: word} for part in ("thread_id", "in_reply_to")),
        {"text": " " + content.text},
        {"files": (*content.files, attached)},
        {"files": (*content.files, attached._replace(name=attached.name + word))},
        {"files": (*content.files, attached._replace(data=attached.data + b"\0"))},
    ]
    digests = [digest_of(replace(content, **change)) for change in changes]
    digests += [digest_of(content, **{name: value + word}) for name, value in BINDING.items()]

    assert len(set(digests)) == len(digests)


@quick
@given(words, words, words)
def test_text_cannot_move_from_one_field_to_the_next(first, moved, last):
    assume(moved.strip())

    assert digest_of(Content(subject=first + moved, text=last)) != digest_of(
        Content(subject=first, text=moved + last)
    )


def test_the_digest_matches_the_one_in_stored_receipts():
    content = Content(
        (Address("Jörg", "j@example.org"),), subject="Quote", text="Hi", files=(File("a", b"1"),)
    )

    assert digest_of(content) == "5d705ee03fbbe362a3495d2d28e2e2d46e7da1ccfc5d146e87186c34bfc0b18e"
