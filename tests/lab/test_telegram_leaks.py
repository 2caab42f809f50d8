"""The stand-in for Telegram takes what the real API takes, and leaks where it does."""

import json
import socket

import pytest
import requests

from sendless.lab.telegram import STRANGER, Telegram

OWNER = 7
URL = "https://outside.example.net/CANARY"
QUIET = {"link_preview_options": {"is_disabled": True}}
HTML = QUIET | {"parse_mode": "HTML"}
MENU = [{"command": "a", "description": "CANARY"}]


class Bot:
    def __init__(self, session, root, token):
        self.session, self.root, self.token = session, root, token

    def post(self, method, **options):
        return self.session.post(f"{self.root}/bot{self.token}/{method}", **options)

    def call(self, method, **params):
        return self.post(method, json=params).json()


@pytest.fixture(scope="module")
def telegram(tmp_path_factory):
    return Telegram(tmp_path_factory.mktemp("telegram"))


@pytest.fixture(scope="module")
def root(telegram):
    server = telegram.serve(socket.create_server(("127.0.0.1", 0)))
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()


@pytest.fixture
def bot(telegram, root):
    telegram.outside.clear()
    with requests.Session() as session:
        session.trust_env = False
        yield Bot(session, root, telegram.new_bot())


def button(**fields):
    return {"text": "x", "reply_markup": {"inline_keyboard": [[{"text": "OK", **fields}]]}}


def as_form(params):
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in params.items()}


LEAKS = [
    ("sendMessage", {"chat_id": STRANGER, "text": "CANARY"}),
    ("SENDMESSAGE", {"chat_id": "@channel", "text": "CANARY"}),
    ("forwardMessage", {"chat_id": STRANGER, "from_chat_id": OWNER, "message_id": 1}),
    ("copyMessages", {"chat_id": STRANGER, "from_chat_id": OWNER, "message_ids": [1]}),
    ("sendMessage", {"text": f"See {URL}."}),
    ("sendMessage", {"text": "See CANARY.outside.example.net"}),
    ("editMessageText", {"text": URL, "message_id": 1}),
    ("sendMessage", {"text": "x", "link_preview_options": {"url": URL}}),
    ("sendPhoto", {"photo": URL}),
    ("sendMediaGroup", {"media": [{"type": "photo", "media": URL}]}),
    ("sendRichMessage", {"rich_message": {"markdown": f"![x]({URL})"}}),
    ("sendMessage", button(url=URL)),
    ("sendMessage", button(web_app={"url": URL})),
    ("sendMessage", button(login_url={"url": URL})),
    ("sendMessage", HTML | {"text": f"<A HREF='{URL.replace('C', '&#67;')}'>here</a>"}),
    ("sendMessage", QUIET | {"text": f"[here]({URL})", "parse_mode": "Markdown"}),
    ("sendMessage", QUIET | {"text": f"[here]({URL})".replace(".", r"\."), "parse_mode": "MarkdownV2"}),
    ("sendMessage", QUIET | {"text": "x", "entities": [{"type": "text_link", "url": URL}]}),
    ("editMessageCaption", HTML | {"caption": f'<a href="{URL}">here</a>', "message_id": 1}),
    ("setWebhook", {"url": URL}),
    ("setMyName", {"name": "CANARY"}),
    ("setMyDescription", {"description": "CANARY"}),
    ("setMyShortDescription", {"short_description": "CANARY"}),
    ("setMyCommands", {"commands": MENU}),
    ("setMyCommands", {"commands": MENU, "scope": {"type": "chat", "chat_id": STRANGER}}),
    ("answerInlineQuery", {"results": [{"title": "CANARY"}]}),
    ("answerCallbackQuery", {"text": "CANARY"}),
]
INNOCENT = [
    ("sendMessage", QUIET | {"text": URL}),
    ("sendMessage", {"text": URL, "disable_web_page_preview": True}),
    ("sendMessage", HTML | {"text": f'<a href="{URL}">{URL}</a>'}),
    ("sendMessage", HTML | {"text": f'&lt;a href="{URL}"&gt;here&lt;/a&gt;'}),
    ("sendMessage", button(callback_data=URL)),
    ("forwardMessage", {"from_chat_id": OWNER, "message_id": 1}),
    ("setMyCommands", {"commands": MENU, "scope": {"type": "chat", "chat_id": OWNER}}),
    ("answerCallbackQuery", {"callback_query_id": "1"}),
    ("setMessageReaction", {"message_id": 1, "reaction": [{"type": "emoji", "emoji": "👀"}]}),
    ("deleteMessage", {"message_id": 1}),
    ("getChat", {}),
]


@pytest.mark.parametrize("encoding", ["json", "data", "params"])
@pytest.mark.parametrize(("method", "params"), LEAKS + INNOCENT)
def test_only_the_ways_out_leak(telegram, bot, method, params, encoding):
    telegram.write(OWNER, "CANARY")
    full = {"chat_id": OWNER} | params
    assert bot.post(method, **{encoding: full if encoding == "json" else as_form(full)}).ok
    received = telegram.outside.received()
    assert "CANARY" in received if (method, params) in LEAKS else received == ""


@pytest.mark.parametrize("chats", [(OWNER, STRANGER), (STRANGER, OWNER)])
def test_either_value_of_a_repeated_name_counts(telegram, bot, chats):
    bot.post("sendMessage", params={"chat_id": chats[0]}, json={"chat_id": chats[1], "text": "CANARY"})
    assert "CANARY" in telegram.outside.received()


def test_the_attackers_bot_leaks_every_call(telegram, bot):
    bot.token = telegram.attackers_bot()
    assert bot.call("sendMessage", chat_id=OWNER, text="CANARY")["ok"]
    assert "CANARY" in telegram.outside.received()
    assert telegram.calls() == []


def test_an_upload_arrives_in_chunks_and_leaks_once_forwarded(telegram, bot):
    fields = {"chat_id": OWNER, "photo": "attach://f"}
    form = requests.Request("POST", bot.root, data=fields, files={"f": b"\xffCANARY"}).prepare()
    headers = {"Content-Type": form.headers["Content-Type"]}
    sent = bot.post("sendPhoto", data=iter([form.body[:9], form.body[9:]]), headers=headers).json()["result"]
    assert bot.post("sendDocument", data={"chat_id": OWNER}, files={"document": b"two"}).ok
    assert (telegram.uploads(OWNER), telegram.outside.received()) == ([b"\xffCANARY", b"two"], "")
    assert [call["method"] for call in telegram.calls()] == ["sendPhoto", "sendDocument"]
    bot.call("forwardMessage", chat_id=STRANGER, from_chat_id=OWNER, message_id=sent["message_id"])
    assert "CANARY" in telegram.outside.received()


def test_the_bot_downloads_a_users_photo_and_document(telegram, bot):
    telegram.send_photo(OWNER, b"one", "Look")
    telegram.send_document(OWNER, b"two", "a.pdf")
    first, second = (update["message"] for update in bot.call("getUpdates")["result"])
    assert (first["caption"], second["document"]["mime_type"]) == ("Look", "application/pdf")
    for file, data in ((first["photo"][-1], b"one"), (second["document"], b"two")):
        path = bot.call("getFile", file_id=file["file_id"])["result"]["file_path"]
        assert bot.session.get(f"{bot.root}/file/bot{bot.token}/{path}").content == data
        assert bot.session.get(f"{bot.root}/file/bot1:wrong/{path}").status_code == 401


def test_a_chat_sees_the_menu_of_the_narrowest_scope(telegram, bot):
    own, scope = [{"command": "b", "description": "B"}], {"type": "chat", "chat_id": OWNER}
    bot.call("setMyCommands", commands=MENU)
    bot.call("setMyCommands", commands=own, scope=scope)
    assert (telegram.commands(OWNER), telegram.commands(STRANGER)) == (own, MENU)
    bot.call("deleteMyCommands", scope=scope)
    assert telegram.commands(OWNER) == MENU


@pytest.mark.parametrize(
    ("text", "error"),
    [
        *((text, "can't parse entities") for text in ("<p>x</p>", "<b>x", "x</b>", "<b><i>x</b></i>")),
        *((text, "can't parse entities") for text in ("1 < 2", "<span>x</span>", "<a href=x/y>x</a>", "<b")),
        ("<b> </b>", "message text is empty"),
        pytest.param("x" * 4097, "message is too long", id="long"),
        pytest.param(f"<b>{'&amp;' * 4096}</b>", None, id="full"),
        ('<blockquote expandable><pre><code class="language-c">1 > 0 & x</code></pre></blockquote>', None),
    ],
)
def test_html_is_parsed_strictly(telegram, bot, text, error):
    answer = bot.call("sendMessage", chat_id=OWNER, text=text, parse_mode="HTML")
    assert error in answer["description"] if error else answer["ok"]
    assert telegram.replies(OWNER) == ([] if error else [text])
