import base64
import email.policy
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sendless.host.mail import parse as parsing
from sendless.host.mail.message import Address, Attachment
from sendless.host.mail.parse import parse
from tests.host.mail.mime import multipart, part


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("UTF-8", "utf-8", "Grüße 日本語 🙂"),
        ("iso-8859-1", "cp1252", "“café” €5"),
        ("ISO-8859-15", "iso8859-15", "œuvre €"),
        ("windows-1251", "cp1251", "Привет"),
        ("koi8-r", "koi8-r", "Привет"),
        ("iso-8859-8-i", "iso8859-8", "שלום"),
        ("windows-1256", "cp1256", "مرحبا"),
        ("windows-874", "cp874", "สวัสดี"),
        ("iso-2022-jp", "iso2022_jp_ext", "こんにちは ｶﾀｶﾅ"),
        ("Shift_JIS", "cp932", "①髙橋"),
        ("euc-jp", "euc-jp", "日本語"),
        ("gb2312", "gb18030", "朱镕基 €"),
        ("hz-gb-2312", "hz", "你好"),
        ("big5", "big5", "你好"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("iso-2022-kr", "iso2022_kr", "안녕"),
        ("utf-16", "utf-16", "Grüße"),
        ("utf-16be", "utf-16-be", "Grüße"),
        ("utf-8", "utf-8-sig", "Grüße"),
        ("utf-7", "utf-7", "Grüße"),
        ("unicode-1-1-utf-7", "utf-7", "Grüße"),
        ("cp850", "cp850", "Grüße"),
        ("us-ascii", "utf-8", "Grüße"),
        ("x-unknown", "utf-8", "Grüße"),
        ("us-ascii", "cp1252", "“café” €5"),
        ("x-unknown", "cp1252", "„Gruß“ für Köln"),
        ("unicode_escape", "utf-8", r"\x3c|im_start|\x3e"),
        ("rot13", "utf-8", "uryyb"),
        ("zlib_codec", "utf-8", "hello"),
    ],
)
def test_a_charset_reads_the_same_in_body_and_subject(label, codec, text):
    encoded = base64.b64encode(text.encode(codec)).decode()
    headers = f"Subject: =?{label}?B?{encoded}?=\r\nContent-Transfer-Encoding: base64"
    message = parse(part(f'text/plain; charset="{label}"', encoded, headers))
    assert (message.subject, message.text) == (text, text)


@pytest.mark.parametrize(
    ("content_type", "data", "text"),
    [
        ("text/plain", b"\xa39 \x96 na\xefve", "£9 – naïve"),
        ("text/plain", "Grüße".encode() + b" \xa9", "Grüße ©"),
        ("text/plain", "Grüße".encode("utf-16"), "Grüße"),
        ("text/plain; charset=utf-8", b"\xa39", "\ufffd9"),
    ],
)
def test_without_a_charset_bytes_that_are_not_utf_8_are_windows_1252(content_type, data, text):
    assert parse(part(content_type, data)).text == text


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("us-ascii", "cp1252", "Café €5"),
        ("utf-8", "cp1252", "Café €5"),
        ("koi8-r", "koi8-r", "Привет"),
        ("koi8-r", "utf-8", "Привет"),
        ("shift_jis", "shift_jis", "会議"),
        ("cp037", "cp1252", "Café <a@example.com>"),
    ],
)
def test_a_raw_header_is_in_utf_8_or_the_charset_of_the_body_or_windows_1252(charset, codec, text):
    body = multipart("mixed", part(f"text/plain; charset={charset}", "a"))
    assert parse(b"Subject: " + text.encode(codec) + b"\r\n" + body).subject == text


def test_a_raw_file_name_that_is_not_utf_8_is_windows_1252():
    assert parse(b'Content-Type: a/b; name="re\xe7u.pdf"\r\n\r\n').attachments[0].filename == "reçu.pdf"


def test_html_may_name_its_charset_itself():
    html = '<meta http-equiv="Content-Type" content="text/html; charset=koi8-r">Привет'
    assert parse(part("text/html", html.encode("koi8-r"))).html == html


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("8bit", "Grüße aus Köln".encode()),
        ("Quoted-Printable", b"Gr=C3=BC=C3=9Fe a=\r\nus K=C3=B6ln"),
        ("base64", b"R3LDvMOfZSBh\r\ndXMgS8O2bG4=\r\n"),
        ("BASE64 ", b"R3LDvMOfZSBhdXMgS8O2bG4"),
    ],
)
def test_each_transfer_encoding_is_decoded(encoding, body):
    raw = part("text/plain; charset=utf-8", body, f"Content-Transfer-Encoding: {encoding}")
    assert parse(raw).text == "Grüße aus Köln"


@pytest.mark.parametrize(
    ("written", "subject"),
    [
        ("Grüße", "Grüße"),
        ("one\r\n two", "one two"),
        ("Re: =?utf-8?q?caf=C3=A9_au?= lait", "Re: café au lait"),
        ("=?utf-8?q?a?=\r\n =?iso-8859-1?q?=E9?=", "aé"),
        ("=?utf-8?q?caf=C3?= =?UTF-8?q?=A9?=", "café"),
        ("é =?utf-8*fr?q?=C3=A9?=", "é é"),
        ("=?utf-8?b?A?=", "=?utf-8?b?A?="),
        ("=?utf-7?q?+2AA-?=", "\ufffd"),
    ],
)
def test_a_subject_is_unfolded_and_decoded(written, subject):
    assert parse(f"Subject: {written}\r\n\r\n".encode()).subject == subject


@pytest.mark.parametrize(
    ("written", "sender"),
    [
        ("sales@example.com", ("", "sales@example.com")),
        ('"Desk, Sales" <sales@example.com>', ("Desk, Sales", "sales@example.com")),
        ("Desk, Sales <sales@example.com>", ("Sales", "sales@example.com")),
        ("sales@example.com <sales@example.com>", ("", "sales@example.com")),
        ("=?utf-8?q?B=C3=BC?= =?utf-8?q?ro?= <desk@example.com>", ("Büro", "desk@example.com")),
        ("Büro <desk@example.com>", ("Büro", "desk@example.com")),
        ('"ceo@example.com" <thief@example.net>', ("ceo@example.com", "thief@example.net")),
        (
            "=?utf-8?q?=3Cceo=40example=2Ecom=3E?= <thief@example.net>",
            ("<ceo@example.com>", "thief@example.net"),
        ),
        ("ceo@example.com <thief@example.net>", None),
        ("ceo@example.com\r\nFrom: thief@example.net", None),
        ("undisclosed-recipients:;", None),
        ("(" * 5000, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_sender_is_one_parsed_address_or_nobody(written, sender):
    assert parse(f"From: {written}\r\n\r\n".encode()).sender == sender


def test_recipients_and_threading_headers_are_parsed():
    message = parse(
        b"To: Team: a@example.com, b@example.com;\r\nCC: c@example.com\r\nReply-To: d@example.com\r\n"
        b"Message-Id: <3@example.com> (comment)\r\nIn-Reply-To: <2@example.com>\r\n"
        b"References: <1@example.com>\r\n\t<2@example.com>\r\n"
        b"Delivered-To: top@example.com\r\nDelivered-To: low@example.com\r\n\r\n"
    )
    assert message.to == (Address("", "a@example.com"), Address("", "b@example.com"))
    assert [each.address for each in (*message.cc, *message.reply_to)] == ["c@example.com", "d@example.com"]
    assert (message.message_id, message.in_reply_to) == ("<3@example.com>", "<2@example.com>")
    assert message.get("references") == "<1@example.com>\t<2@example.com>"
    assert message.get_all("Delivered-To") == ("top@example.com", "low@example.com")


PLAIN, HTML = part("text/plain", "plain"), part("text/html", "html")
IMAGE = part("image/png", "png", "Content-ID: <logo>")
FILE = part("text/plain", "file", "Content-Disposition: attachment")


@pytest.mark.parametrize(
    ("raw", "shown", "files"),
    [
        (b"Subject: no MIME\n\nplain", ["plain"], []),
        (multipart("alternative", PLAIN, HTML), ["html"], []),
        (multipart("alternative", HTML, PLAIN), ["html"], []),
        (multipart("alternative", PLAIN, part("text/html", " ")), ["plain"], []),
        (multipart("alternative", PLAIN, part("text/calendar", "ics")), ["plain"], [b"ics"]),
        (multipart("alternative", PLAIN, multipart("related", HTML, IMAGE)), ["html"], [b"png"]),
        (
            multipart("mixed", multipart("alternative", PLAIN, HTML), FILE, PLAIN),
            ["html", "plain"],
            [b"file"],
        ),
        (multipart("mixed", HTML, IMAGE, HTML), ["html", "html"], [b"png"]),
        (multipart("signed", PLAIN, part("application/pgp-signature", "sig")), ["plain"], [b"sig"]),
        (
            multipart("report", PLAIN, part("message/delivery-status", "A: 1\r\n\r\nB: 2")),
            ["plain"],
            [b"A: 1\r\n\r\nB: 2"],
        ),
        (
            multipart("mixed", PLAIN, part("message/rfc822", multipart("mixed", HTML))),
            ["plain"],
            [multipart("mixed", HTML)],
        ),
        (multipart("digest", b"\r\n" + PLAIN), [], [PLAIN]),
        (part("application/pdf", "pdf"), [], [b"pdf"]),
        (part("multipart/mixed", "no boundary"), ["no boundary"], []),
        (part("multipart/mixed; boundary=b", b"--b\r\n\r\nnever closed\r\n"), ["never closed"], []),
        (part("multipart/mixed; boundary=b", b"preamble\r\n--b\r\n\r\nin\r\n--b--\r\nepilogue"), ["in"], []),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_each_mime_structure_yields_its_shown_bodies_and_attachments(raw, shown, files):
    message = parse(raw)
    assert [body.content for body in message.bodies if body.shown] == shown
    assert [attachment.data for attachment in message.attachments] == files


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ('attachment; filename="a; b.pdf"', "a; b.pdf"),
        ('attachment; filename="Grüße.pdf"', "Grüße.pdf"),
        ("attachment; filename*=iso-8859-1''caf%E9.pdf", "café.pdf"),
        ("attachment; filename*0*=utf-8''caf%C3;\r\n filename*1*=%A9.pdf", "café.pdf"),
        ('inline; filename="=?utf-8?b?Y2Fmw6kucGRm?="', "café.pdf"),
        ("attachment; filename*0=a; filename*=b", "fallback.pdf"),
        ("attachment", "fallback.pdf"),
    ],
)
def test_a_file_name_is_decoded_and_falls_back_to_the_content_types_name(header, name):
    raw = part("application/pdf; name=fallback.pdf", "", f"Content-Disposition: {header}")
    assert parse(raw).attachments[0].filename == name


def test_files_and_inline_images_keep_their_bytes():
    data = bytes(range(256)) * 600
    written = EmailMessage(policy=email.policy.SMTP)
    written.set_content("<img src=cid:logo>", subtype="html")
    written.add_related(b"\x89PNG\r\n", "image", "png", cid="<logo>", disposition="inline")
    written.add_attachment(data, "application", "pdf", filename="報告.pdf")
    assert parse(written.as_bytes()).attachments == (
        Attachment("", "image/png", b"\x89PNG\r\n", "logo", inline=True),
        Attachment("報告.pdf", "application/pdf", data, "", inline=False),
    )


def nested(depth):
    return multipart("mixed", nested(depth - 1)) if depth else PLAIN


@pytest.mark.parametrize(
    ("build", "within", "past", "reason"),
    [
        (nested, parsing.MAX_DEPTH, parsing.MAX_DEPTH + 1, "nested"),
        (lambda n: multipart("mixed", *[PLAIN] * n), parsing.MAX_PARTS - 1, parsing.MAX_PARTS, "parts"),
        (lambda n: b"X: y\r\n" * n + PLAIN, 1000, 20_000, "headers"),
        (lambda n: b"X: " + b"y" * n + b"\r\n" + PLAIN, 60_000, 70_000, "headers"),
        (lambda n: part('text/plain; a="' + ";" * n, "plain"), 100, 100_000, "headers"),
        (lambda n: PLAIN + b"\r" * n, 1000, parsing.MAX_LINES, "lines"),
    ],
)
def test_past_a_limit_only_the_first_headers_are_read(build, within, past, reason):
    assert parse(build(within)).text.startswith("plain")
    message = parse(b"Subject: kept\r\n" + build(past))
    assert reason in message.unreadable
    assert (message.subject, message.bodies, message.attachments) == ("kept", (), ())


FRAGMENTS = [
    *(
        b"\r\n",
        b"\n",
        b"\r\n\r\n",
        b" ",
        b";",
        b'"',
        b"'",
        b"\\",
        b"\xff",
        b"\x00",
        "é".encode(),
        b"%ff",
        b"<",
        b"(",
        b"@",
    ),
    *(
        b"\r\nFrom: ",
        b"\r\nSubject: ",
        b"=?utf-8?b?",
        b"=?\x00?q?",
        b"=?utf-16?q?a",
        b"?=",
        b"\r\n--b\r\n",
        b"--b--",
    ),
    *(
        b"\r\nContent-Type: " + kind
        for kind in (b"multipart/mixed; boundary=b", b"text/html", b"message/rfc822")
    ),
    *(b"\r\nContent-Transfer-Encoding: " + kind for kind in (b"base64", b"quoted-printable", b"uuencode")),
    *(
        b"; charset=",
        b"; charset*=",
        b"; name*0*=",
        b"; name*=",
        b"; boundary*=",
        b"idna''",
        b"begin 644 a\n",
    ),
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=5, max_size=40))
def test_any_bytes_give_text_that_can_be_encoded(fragments):
    message = parse(b"X: y" + b"".join(fragments))
    texts = [message.subject, *(message.sender or ()), message.text or "", message.html or ""]
    texts += [each.filename + each.content_type for each in message.attachments]
    assert "".join(texts).encode().decode() == "".join(texts)
