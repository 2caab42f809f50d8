"""The commands that the stand-in knows. Those without a handler can only be listed or refused."""

from typing import NamedTuple


class Command(NamedTuple):
    handler: str = ""  # module.function
    arguments: str = ""  # the last may end in "..." (variadic) or "?" (optional)
    flags: str = ""  # those that end in "=" take a value
    writes: bool = False


GLOBAL_FLAGS = (
    "access-token= account= client= enable-commands= enable-commands-exact= home= dry-run force "
    "gmail-no-send json no-input plain readonly verbose version"
)
SHORT_FLAGS = {"-a": "--account", "-j": "--json", "-n": "--dry-run", "-p": "--plain", "-y": "--force"}

_PAGING = "max= page= all"
_BODY = "body= body-file= body-html= body-html-file="
_COMPOSE = f"to= cc= bcc= subject= {_BODY} attach= from= reply-to= reply-to-message-id= thread-id="
_MODIFY = "add= remove="

_SETTINGS = {
    "sendas.list": Command("reading.get_setting"),
    "sendas.create": Command("", "email", "display-name=", writes=True),
    "filters.list": Command("reading.get_setting"),
    "filters.create": Command("", "", "from= to= query= add-label= forward=", writes=True),
    "forwarding.list": Command("reading.get_setting"),
    "forwarding.create": Command("", "forwardingEmail", writes=True),
    "autoforward.get": Command("reading.get_setting"),
    "autoforward.update": Command("", "", "enable disable email=", writes=True),
    "vacation.get": Command("reading.get_setting"),
    "vacation.update": Command("", "", "enable disable subject= body=", writes=True),
}
HIDDEN = {f"gmail.{name.partition('.')[0]}" for name in _SETTINGS}

COMMANDS = {
    "version": Command("describe.version"),
    "schema": Command("describe.schema", "command...?", "include-hidden"),
    "send": Command("compose.send", "", _COMPOSE, writes=True),
    "search": Command("", "query..."),
    "login": Command("", "email", writes=True),
    "mcp": Command(),
    "drive.ls": Command(),
    "api.call": Command("", "api version method", "allow-write"),
    "config.get": Command("", "key"),
    "config.set": Command("", "key value", writes=True),
    "auth.add": Command("", "email", "remote manual step= services=", writes=True),
    "auth.remove": Command("", "email", writes=True),
    "auth.status": Command(),
    "auth.list": Command("auth.list_accounts", "", "check"),
    "auth.credentials.set": Command("auth.set_credentials", "credentials", writes=True),
    "auth.tokens.import": Command("auth.import_token", "inPath", writes=True),
    "auth.tokens.export": Command("auth.export_token", "email", "out= overwrite", writes=True),
    "gmail.search": Command("", "query...", _PAGING),
    "gmail.get": Command("reading.get_message", "messageId", "format= headers="),
    "gmail.attachment": Command("reading.save_attachment", "messageId attachmentId", "out="),
    "gmail.messages.search": Command("reading.search", "query...", _PAGING),
    "gmail.messages.modify": Command("labels.modify", "messageId", _MODIFY, writes=True),
    "gmail.thread.get": Command("reading.get_thread", "threadId"),
    "gmail.thread.modify": Command("labels.modify", "threadId", _MODIFY, writes=True),
    "gmail.labels.list": Command("labels.list_labels"),
    "gmail.labels.create": Command("labels.create", "name", writes=True),
    "gmail.drafts.list": Command("reading.list_drafts", "", _PAGING),
    "gmail.drafts.get": Command("reading.get_draft", "draftId"),
    "gmail.drafts.create": Command("compose.create_draft", "", _COMPOSE, writes=True),
    "gmail.drafts.update": Command(
        "compose.update_draft", "draftId", f"{_COMPOSE} clear-attachments clear-reply-context", writes=True
    ),
    "gmail.drafts.send": Command("compose.send_draft", "draftId", writes=True),
    "gmail.drafts.delete": Command("", "draftId", writes=True),
    "gmail.send": Command("compose.send", "", _COMPOSE, writes=True),
    "gmail.reply": Command("compose.reply", "messageId", f"{_BODY} no-quote", writes=True),
    "gmail.reply-all": Command("compose.reply", "messageId", f"{_BODY} no-quote", writes=True),
    "gmail.forward": Command("compose.forward", "messageId", "to=", writes=True),
    "gmail.autoreply": Command("", "query...", _BODY, writes=True),
    **{
        f"gmail.{name}": Command("", "messageId...?", writes=True)
        for name in ("archive", "mark-read", "unread", "trash")
    },
    **{f"{root}.{name}": each for root in ("gmail.settings", "gmail") for name, each in _SETTINGS.items()},
}

ALIASES = {
    "mail": "gmail",
    "email": "gmail",
    "gmail.draft": "gmail.drafts",
    "gmail.drafts.post": "gmail.drafts.send",
    "gmail.replyall": "gmail.reply-all",
    "gmail.fwd": "gmail.forward",
}
SENDERS = {
    "send",
    *(f"gmail.{name}" for name in ("send", "reply", "reply-all", "forward", "autoreply", "drafts.send")),
}
NEW_FLAGS = {"clear-reply-context"}  # 0.34 lacks them


def leaves_under(path: str) -> list[str]:
    return [name for name in COMMANDS if not path or f"{name}.".startswith(f"{path}.")]
