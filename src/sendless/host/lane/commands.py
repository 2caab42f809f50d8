"""From an operation and its values to gog's arguments. Nothing else in a lane builds a command.

A value is either the tail of one `--flag=value` or comes after `--`, so it is never read as a flag. Each path
is the lane's own. Bodies and attachments go through files, since any user can list a process's arguments.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from sendless.host.common.operations import OPERATIONS
from sendless.host.common.wire import Code, LaneError

MAX_RECIPIENTS = 100  # in each of To, Cc and Bcc

_UNSAFE = r"\x00-\x1f\x7f\ud800-\udfff"  # control characters, and what UTF-8 cannot hold


class Shape:
    def __init__(self, pattern: str, meaning: str) -> None:
        self.pattern, self.meaning = re.compile(pattern), meaning


ID = Shape(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}", "a Gmail id")
TOKEN = Shape(r"[A-Za-z0-9_=-]{1,4096}", "a token that Gmail gave out")
FORMAT = Shape(r"full|metadata|raw", "full, metadata or raw")
HEADER = Shape(r"[A-Za-z][A-Za-z0-9-]{0,63}", "a header name")
LINE = Shape(rf"(?=.*\S)[^{_UNSAFE}]{{1,2048}}", "one line of at most 2,048 characters, and not blank")
BODY = Shape(r"[^\x00\ud800-\udfff]*", "text")
# gog splits at commas, and before 0.37.0 even inside quotes. A display name carries one encoded (RFC 2047).
MAILBOX = Shape(rf"(?=.*@)[^,{_UNSAFE}]{{3,998}}", "one address with no comma")
# gog takes a label's name as well as its id, in any case. No tool has a use for SPAM.
LABEL = Shape(r"(?!(?i:spam)$)[A-Za-z0-9_]{1,64}", "the id of a label other than SPAM")
# gog trims a path, and the backslash is its escape for a comma.
FILE_NAME = Shape(rf"(?!\.\.?$)(?!\s)[^/\\{_UNSAFE}]{{1,255}}(?<!\s)", "a plain file name")


@dataclass
class Command:
    """What to run, once `inputs` have been written."""

    flags: list[str] = field(default_factory=list)
    positionals: list[str] = field(default_factory=list)
    inputs: dict[str, bytes] = field(default_factory=dict)

    def arguments(self, operation: str) -> list[str]:
        tail = ["--", *self.positionals] if self.positionals else []
        return [*OPERATIONS[operation].command.split("."), *self.flags, *tail]


class Request:
    """A caller's values. Each is checked as it is taken, and one that nobody takes is refused."""

    def __init__(self, values: Mapping[str, object], files: Sequence[bytes], folder: str) -> None:
        self._values = {name: value for name, value in values.items() if value is not None}
        self._files, self.folder = list(files), folder

    def one(self, name: str, shape: Shape) -> str:
        return _checked(name, self._values.pop(name, None), shape)

    def optional(self, name: str, shape: Shape) -> str | None:
        return self.one(name, shape) if name in self._values else None

    def several(self, name: str, shape: Shape, most: int) -> list[str]:
        values = self._values.pop(name, [])
        if not isinstance(values, list) or len(values) > most:
            raise _refused(f"{name} must be a list of at most {most}.")
        return [_checked(f"each of {name}", value, shape) for value in values]

    def count(self, name: str, default: int, most: int) -> int:
        value = self._values.pop(name, default)
        if type(value) is not int or not 1 <= value <= most:
            raise _refused(f"{name} must be a whole number from 1 to {most}.")
        return value

    def attachments(self) -> list[tuple[str, bytes]]:
        files, self._files = self._files, []
        names = self.several("attachments", FILE_NAME, 100)
        if len(names) != len(files) or any(len(name.encode()) > 255 for name in names):
            raise _refused("each attachment needs one name, of at most 255 bytes.")
        return list(zip(names, files, strict=True))

    def finish(self) -> None:
        if self._values or self._files:
            raise _refused("it has an argument or a file that the operation does not take.")


def build(operation: str, values: Mapping[str, object], files: Sequence[bytes], folder: str) -> Command:
    """`folder` is an empty one of the lane's own, for this command's files."""
    request = Request(values, files, folder)
    command = BUILDERS[operation](request)
    request.finish()
    return command


def known_defect(operation: str, values: Mapping[str, object], release: tuple[int, ...]) -> str | None:
    """Why this release of gog cannot be trusted with this call, if it cannot."""
    if release < (0, 37, 0) and operation == "update_draft" and not values.get("reply_to_message_id"):
        return (
            "Before 0.37.0, gog turns an updated draft that is not a reply into a reply to itself. "
            "Make a new draft, or ask an operator to upgrade gog."
        )
    return None


def _search(request: Request) -> Command:
    flags = [f"--max={request.count('max', default=20, most=100)}"]
    if page := request.optional("page", TOKEN):
        flags.append(f"--page={page}")
    return Command(flags, [request.one("query", LINE)])


def _get_message(request: Request) -> Command:
    flags = [f"--format={request.optional('format', FORMAT) or 'full'}"]
    if headers := request.several("headers", HEADER, 50):
        flags.append(f"--headers={','.join(headers)}")
    return Command(flags, [request.one("message_id", ID)])


def _create_draft(request: Request) -> Command:
    command = Command()
    # Empty fields are passed too, because an update keeps some of those left out and resets others.
    for name in ("to", "cc", "bcc"):
        command.flags.append(f"--{name}={','.join(request.several(name, MAILBOX, MAX_RECIPIENTS))}")
    command.flags.append(f"--subject={request.one('subject', LINE)}")
    for name, flag in (("from", "--from"), ("reply_to", "--reply-to")):
        if address := request.optional(name, MAILBOX):
            command.flags.append(f"{flag}={address}")
    if parent := request.optional("reply_to_message_id", ID):
        command.flags.append(f"--reply-to-message-id={parent}")

    for name, flag in (("text", "--body-file"), ("html", "--body-html-file")):
        if (body := request.optional(name, BODY)) and body.strip():
            command.inputs[f"{request.folder}/{name}"] = body.encode()
            command.flags.append(f"{flag}={request.folder}/{name}")
    if not command.inputs:
        raise _refused("a draft needs text or html that is not blank.")

    # gog names an attachment after its file, so each gets a folder in which no name can collide.
    for number, (name, content) in enumerate(request.attachments()):
        path = f"{request.folder}/{number}/{name}"
        command.inputs[path] = content
        command.flags.append("--attach=" + path.replace(",", r"\,"))
    return command


def _update_draft(request: Request) -> Command:
    command = _create_draft(request)
    if not any(flag.startswith("--attach=") for flag in command.flags):
        command.flags.append("--clear-attachments")
    command.positionals.append(request.one("draft_id", ID))
    return command


def _modify(request: Request, target: str) -> Command:
    changes = {name: request.several(name, LABEL, 100) for name in ("add", "remove")}
    flags = [f"--{name}={','.join(labels)}" for name, labels in changes.items() if labels]
    if not flags:
        raise _refused("it names no label to add or remove.")
    return Command(flags, [request.one(target, ID)])


# `send_draft` is missing on purpose: nothing that serves a gate can build the command that sends.
BUILDERS: dict[str, Callable[[Request], Command]] = {
    "list_labels": lambda _: Command(),
    "search": _search,
    "get_message": _get_message,
    "get_thread": lambda request: Command(positionals=[request.one("thread_id", ID)]),
    "list_send_as": lambda _: Command(),
    "list_filters": lambda _: Command(),
    "get_auto_forwarding": lambda _: Command(),
    "get_vacation": lambda _: Command(),
    "list_drafts": lambda _: Command(["--all", "--max=500"]),
    "get_draft": lambda request: Command(positionals=[request.one("draft_id", ID)]),
    "create_draft": _create_draft,
    "update_draft": _update_draft,
    "create_label": lambda request: Command(positionals=[request.one("name", LINE)]),
    "modify_message": lambda request: _modify(request, "message_id"),
    "modify_thread": lambda request: _modify(request, "thread_id"),
}


def _checked(name: str, value: object, shape: Shape) -> str:
    if not isinstance(value, str) or not shape.pattern.fullmatch(value):
        raise _refused(f"{name} must be {shape.meaning}.")
    return value


def _refused(problem: str) -> LaneError:
    """Never quotes the value, which may be a stranger's text."""
    return LaneError(Code.REFUSED, f"The lane refused the request: {problem}")
