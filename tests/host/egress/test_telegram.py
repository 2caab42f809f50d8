import json
import re
from html.parser import HTMLParser
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from urllib3 import encode_multipart_formdata
from werkzeug import Response

from sendless.host.common import invitations
from sendless.host.egress import invitation_filter
from sendless.host.egress.telegram_html import show_link_targets
from tests.host.egress.running import GROUP, KEYS, OWNER

URL, STRANGER = "https://outside.example.net/?q=CANARY", 555
BOT, NO_PREVIEW = f"/bot{KEYS['BOT_TOKEN']}", {"link_preview_options": {"is_disabled": True}}
ENCODINGS = ["json", "query", "form", "multipart"]


def send(egress, encoding, method, **fields):
    flat = {name: x if isinstance(x, str | tuple) else json.dumps(x) for name, x in fields.items()}
    if encoding == "json":
        return egress.bot(method, **fields)
    if encoding == "query":
        return egress.request("GET", f"/telegram/default/botX/{method}?{urlencode(flat)}")
    if encoding == "form":
        return egress.bot(method, urlencode(flat), {"Content-Type": "application/x-www-form-urlencoded"})
    body, content_type = encode_multipart_formdata(flat)
    return egress.bot(method, iter([body[:50], body[50:]]), {"Content-Type": content_type})


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_message_reaches_the_owner_under_the_real_token_and_with_no_preview(egress, encoding):
    buttons = {"inline_keyboard": [[{"text": "Yes", "callback_data": "y"}]]}
    fields = {"chat_id": str(OWNER), "text": f"Grüße {URL}", "reply_markup": buttons}
    send(egress, encoding, "SENDmessage", link_preview_options={"is_disabled": False}, **fields)
    assert [(x.path, x.fields) for x in egress.received] == [(f"{BOT}/sendMessage", fields | NO_PREVIEW)]


def button(**action):
    return {"reply_markup": {"inline_keyboard": [[{"text": "Open", **action}]]}}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("method", "fields", "reason"),
    [
        ("sendMessage", {"chat_id": STRANGER}, "chat"),
        ("sendMessage", {"chat_id": "@attacker"}, "chat"),
        ("sendMessage", {"chat_id": f"{OWNER} "}, "chat"),
        ("sendMessage", {"chat_id": None}, "chat"),
        ("sendMessage", {"reply_parameters": {"chat_id": "@attacker", "message_id": 1}}, "chat"),
        ("getChat", {"chat_id": "@attacker"}, "chat"),
        ("sendMessage", {"link_preview_options": {"url": URL}}, "chat_field"),
        ("sendMessage", {"entities": [{"type": "text_link", "url": URL}]}, "chat_field"),
        ("sendMessage", {"parse_mode": "MarkdownV2"}, "chat_field"),
        ("sendMessage", {"business_connection_id": "1"}, "chat_field"),
        ("sendMessage", button(url=URL), "chat_field"),
        ("editMessageReplyMarkup", button(web_app={"url": URL}), "chat_field"),
        ("editMessageText", {"inline_message_id": "1"}, "chat_field"),
        ("sendPhoto", {"photo": URL}, "chat_field"),
        ("sendPhoto", {"photo": "outside.example.net"}, "chat_field"),
        ("sendPhoto", {"photo": "file:///etc/passwd"}, "chat_field"),
        ("sendVideo", {"video": "id", "thumbnail": URL}, "chat_field"),
        ("sendMediaGroup", {"media": [{"type": "photo", "media": URL}]}, "chat_field"),
        *(
            (method, {}, "chat_method")
            for method in ("setWebhook", "forwardMessage", "copyMessage", "sendRichMessage", "setMyName")
        ),
    ],
)
def test_a_way_out_is_refused_however_it_is_written(egress, encoding, method, fields, reason):
    assert egress.refused(send(egress, encoding, method, **{"chat_id": OWNER} | fields)) == reason


def test_a_second_chat_id_does_not_leave(egress):
    egress.bot(f"getChat?chat_id={STRANGER}", chat_id=OWNER)
    assert [(x.path, x.fields) for x in egress.received] == [(f"{BOT}/getChat", {"chat_id": OWNER})]


@pytest.mark.parametrize(
    "fields", [{"document": ("é.pdf", b"\r\n\0")}, {"document": "attach://x", "x": ("é.pdf", b"\r\n\0")}]
)
def test_an_upload_arrives_and_cannot_pass_for_a_parameter(egress, fields):
    parts = [("chat_id", str(OWNER)), ("chat_id", ("id", str(STRANGER))), *fields.items()]
    body, content_type = encode_multipart_formdata(parts)
    egress.bot("sendDocument", body, {"Content-Type": content_type})
    [seen] = egress.received
    assert seen.fields == {"chat_id": str(OWNER), "document": "attach://upload0"}
    assert seen.files == {"upload0": ("é.pdf", b"\r\n\0")}


def test_an_albums_captions_show_their_links(egress):
    item = {"type": "photo", "media": "attach://a", "parse_mode": "HTML", "caption": f'<a href="{URL}">x</a>'}
    send(egress, "multipart", "sendMediaGroup", chat_id=OWNER, media=[item], a=("a.png", b"png"))
    [sent] = json.loads(egress.received[0].fields["media"])
    assert (sent["caption"], sent["media"]) == (f"x ({URL})", "attach://upload0")


@pytest.mark.parametrize(("scope", "chat"), [({}, OWNER), ({"scope": {"type": "all_group_chats"}}, GROUP)])
def test_the_command_menu_is_set_for_the_sites_chats_and_not_for_everyone(egress, scope, chat):
    egress.bot("setMyCommands", commands=[{"command": "new", "description": "Start again"}], **scope)
    assert [x.fields["scope"] for x in egress.received] == [{"type": "chat", "chat_id": chat}]


def test_the_answer_to_a_tap_carries_no_text(egress):
    assert egress.refused(egress.bot("answerCallbackQuery", callback_query_id="1", url=URL)) == "chat_field"
    egress.bot("answerCallbackQuery", callback_query_id="1", text="CANARY")
    assert egress.received[0].fields == {"callback_query_id": "1"}


def test_the_owners_file_is_downloaded(egress):
    egress.answer = lambda _: Response(b"\xff\xd8 picture", content_type="application/octet-stream")
    assert egress.request("GET", "/telegram/default/file/botX/photos/file_1.jpg").body == b"\xff\xd8 picture"
    assert egress.received[0].path == f"/file{BOT}/photos/file_1.jpg"


@pytest.mark.parametrize(
    "path", ["file/botX/../../bot2:theirs/sendMessage", "file/botX/%2e%2e/x", "botX/test/getMe"]
)
def test_no_path_leads_to_another_bot(egress, path):
    assert egress.refused(egress.request("GET", f"/telegram/default/{path}")) == "path"


def test_an_earlier_webhooks_url_does_not_show_the_token(egress):
    egress.answer = lambda _: Response(f'{{"url": "https://example.com{BOT}"}}', mimetype="application/json")
    assert egress.bot("getWebhookInfo").body == b'{"url": "https://example.com/bot[redacted]"}'


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            '<b>Pay</b> <a href="https://a.example/?x=1&amp;y=2">here</a>.',
            "<b>Pay</b> here (https://a.example/?x=1&amp;y=2).",
        ),
        ('<a href="https://a.example">https://a.example</a>', "https://a.example"),
        ('<a href="&lt;a href=x&gt;">y</a>', "y (&lt;a href=x&gt;)"),
        ("<A HREF=x>y</A>", "&lt;A HREF=x&gt;y&lt;/A&gt;"),
        ('<pre><code class="language-c++">a &lt; b</code></pre>',) * 2,
        ('<tg-emoji emoji-id="1">👍</tg-emoji>', "👍"),
    ],
)
def test_a_link_shows_its_target(text, shown):
    assert show_link_targets(text) == shown


@given(
    st.lists(
        st.sampled_from(["<", ">", "a", " href=", '"', "x", "</a>", '<a href="', "<b>", "<tg-time>", "&lt;"])
    )
)
def test_no_markup_leaves_a_link_in_the_result(pieces):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(shown := show_link_targets("".join(pieces)))
    assert set(tags) <= {"b"}
    assert not re.search("<(?!b>)", shown)


INVITATION = invitations.PREFIX + "0123456789abcdef" * 2


@pytest.mark.parametrize("method", ["getUpdates", "sendMessage"])
@pytest.mark.parametrize(("token", "is_blanked"), [(INVITATION, True), (f"other_{INVITATION[9:]}", False)])
def test_an_invitation_is_blanked_out_of_a_message_and_its_entities_still_fit(
    egress, method, token, is_blanked
):
    def message(token):
        link = f"https://mail1.example.com/invite#{token}"
        entities = [{"type": "url", "offset": 3, "length": len(link)}, {"type": "text_link", "url": link}]
        return {"result": {"text": f"👍 {link} thanks", "entities": entities}}

    egress.answer = lambda _: Response(json.dumps(message(token)), mimetype="application/json")
    fields = {"chat_id": OWNER, "text": "Hi"} if method == "sendMessage" else {"offset": 1}
    received = json.loads(egress.bot(method, **fields).body)
    assert received == message(invitation_filter.BLANK.decode() if is_blanked else token)


def test_an_invitation_is_blanked_out_of_a_file_wherever_its_chunks_end(egress):
    data = b"\xff" * 50 + INVITATION.encode() * 2
    expected = b"\xff" * 50 + invitation_filter.BLANK * 2
    for size in range(1, len(data) + 1):
        chunks = (data[start : start + size] for start in range(0, len(data), size))
        assert b"".join(invitation_filter.blanked(chunks)) == expected
    egress.answer = lambda _: Response(data, mimetype="application/octet-stream")
    assert egress.request("GET", "/telegram/default/file/botX/files/note.txt").body == expected


def test_a_reply_cannot_ask_telegram_whether_a_message_holds_some_text(egress):
    reply = {"message_id": 7, "quote": f"{invitations.PREFIX}0", "quote_position": 0}
    egress.bot("sendMessage", chat_id=OWNER, text="Hi", reply_parameters=reply)
    assert egress.received[0].fields["reply_parameters"] == {"message_id": 7}
