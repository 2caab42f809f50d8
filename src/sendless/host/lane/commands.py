"""Maps an operation and its arguments to a gog command line.

A value is either the tail of one `--flag=value` or comes after `--`, so it is never read as a flag. The lane
chooses every path. Bodies and attachments are passed in files, since any user can list a process's arguments.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from sendless.host.common.operations import OLDEST_GOG, OPERATIONS
from sendless.host.common.wire import Code, LaneError

Values = Mapping[str, object]  # an operation's arguments, before validation

Release = tuple[int, ...]  # of gog

MAX_RECIPIENTS = 100  # in each of To, Cc and Bcc

_CONTROL = r"\x00-\x1f\x7f\ud800-\udfff"  # control characters, and surrogates, which UTF-8 cannot encode


class ValueType:
    def __init__(self, pattern: str, description: str) -> None:
        self.pattern, self.description = re.compile(pattern), description


ID = ValueType(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}", "a Gmail id")
TOKEN = ValueType(r"[A-Za-z0-9_=-]{1,4096}", "a token that Gmail gave out")
FORMAT = ValueType(r"full|metadata|raw", "full, metadata or raw")
HEADER = ValueType(r"[A-Za-z][A-Za-z0-9-]{0,63}", "a header name")
LINE = ValueType(rf"(?=.*\S)[^{_CONTROL}]{{1,2048}}", "one line of at most 2,048 characters, and not blank")
BODY = ValueType(r"[^\x00\ud800-\udfff]*", "text")
# gog splits at commas, before 0.37.0 even inside quotes. A display name must encode them (RFC 2047).
MAILBOX = ValueType(rf"(?=.*@)[^,{_CONTROL}]{{3,998}}", "one address with no comma")
# gog accepts a label's name as well as its id, in any case. No tool needs SPAM.
LABEL = ValueType(r"(?!(?i:spam)$)[A-Za-z0-9_]{1,64}", "the id of a label other than SPAM")
RECIPIENT_FIELD = ValueType(r"to|cc|bcc", "to, cc or bcc")
# gog trims a path, and before 0.50.0 the backslash is its escape for a comma.
FILE_NAME = ValueType(rf"(?!\.\.?$)(?!\s)[^/\\{_CONTROL}]{{1,255}}(?<!\s)", "a plain file name")


@dataclass
class Command:
    """`files` maps paths to contents, which must be written before gog runs."""

    flags: list[str] = field(default_factory=list)
    positionals: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    refusal_hint: str = ""  # for the caller, if gog refuses the command

    def arguments(self, operation: str) -> list[str]:
        tail = ["--", *self.positionals] if self.positionals else []
        return [*OPERATIONS[operation].command.split("."), *self.flags, *tail]


class Arguments:
    """A caller's arguments. Each is validated as it is read, and any that is never read is rejected."""

    def __init__(
        self, values: Values, files: Sequence[bytes], folder: str, release: Release = OLDEST_GOG
    ) -> None:
        self._values = {name: value for name, value in values.items() if value is not None}
        self._files, self.folder, self.release = list(files), folder, release

    def required(self, name: str, value_type: ValueType) -> str:
        return _validate(name, self._values.pop(name, None), value_type)

    def optional(self, name: str, value_type: ValueType) -> str | None:
        return self.required(name, value_type) if name in self._values else None

    def list_of(self, name: str, value_type: ValueType, maximum: int) -> list[str]:
        values = self._values.pop(name, [])
        if not isinstance(values, list) or len(values) > maximum:
            raise _invalid(f"{name} must be a list of at most {maximum}.")
        return [_validate(f"each of {name}", value, value_type) for value in values]

    def objects(self, name: str, maximum: int) -> list[Values]:
        values = self._values.pop(name, None)
        if not isinstance(values, list) or not 0 < len(values) <= maximum:
            raise _invalid(f"{name} must be a list of 1 to {maximum}.")
        if not all(isinstance(value, dict) for value in values):
            raise _invalid(f"each of {name} must be an object.")
        return values

    def integer(self, name: str, default: int, maximum: int, minimum: int = 1) -> int:
        value = self._values.pop(name, default)
        if type(value) is not int or not minimum <= value <= maximum:
            raise _invalid(f"{name} must be a whole number from {minimum} to {maximum}.")
        return value

    def attachments(self) -> list[tuple[str, bytes]]:
        files, self._files = self._files, []
        names = self.list_of("attachments", FILE_NAME, 100)
        if len(names) != len(files) or any(len(name.encode()) > 255 for name in names):
            raise _invalid("each attachment needs one name, of at most 255 bytes.")
        return list(zip(names, files, strict=True))

    def reject_unused(self) -> None:
        if self._values or self._files:
            raise _invalid("it has an argument or a file that the operation does not take.")


def build(operation: str, values: Values, files: Sequence[bytes], folder: str, release: Release) -> Command:
    """`folder` is an empty directory, private to the lane, for this command's files."""
    args = Arguments(values, files, folder, release)
    command = BUILDERS[operation](args)
    args.reject_unused()
    return command


def known_defect(operation: str, values: Values, version: Release) -> str | None:
    """Returns why this gog version would get this call wrong, or None."""
    if version < (0, 37, 0) and operation == "update_draft" and not values.get("reply_to_message_id"):
        return (
            "Before 0.37.0, gog turns an updated draft that is not a reply into a reply to itself. "
            "Make a new draft, or ask an operator to upgrade gog."
        )
    return None


def _search(args: Arguments) -> Command:
    flags = [f"--max={args.integer('max', default=20, maximum=100)}"]
    if page := args.optional("page", TOKEN):
        flags.append(f"--page={page}")
    return Command(flags, [args.required("query", LINE)])


def _get_message(args: Arguments) -> Command:
    flags = [f"--format={args.optional('format', FORMAT) or 'full'}"]
    if headers := args.list_of("headers", HEADER, 50):
        flags.append(f"--headers={','.join(headers)}")
    return Command(flags, [args.required("message_id", ID)])


def _create_draft(args: Arguments) -> Command:
    command = Command()
    for name in ("to", "cc", "bcc"):
        if addresses := args.list_of(name, MAILBOX, MAX_RECIPIENTS):
            command.flags.append(f"--{name}={','.join(addresses)}")
    command.flags.append(f"--subject={args.required('subject', LINE)}")
    for name, flag in (("from", "--from"), ("reply_to", "--reply-to")):
        if address := args.optional(name, MAILBOX):
            command.flags.append(f"{flag}={address}")
    if parent := args.optional("reply_to_message_id", ID):
        command.flags.append(f"--reply-to-message-id={parent}")

    for name, flag in (("text", "--body-file"), ("html", "--body-html-file")):
        if (body := args.optional(name, BODY)) and body.strip():
            command.files[f"{args.folder}/{name}"] = body.encode()
            command.flags.append(f"{flag}={args.folder}/{name}")
    if not command.files:
        raise _invalid("a draft needs text or html that is not blank.")

    # gog names an attachment after its file, so each gets its own folder in case two share a name.
    for number, (name, content) in enumerate(args.attachments()):
        path = f"{args.folder}/{number}/{name}"
        command.files[path] = content
        command.flags.append("--attach=" + (path if args.release >= (0, 50, 0) else path.replace(",", r"\,")))
    return command


def _update_draft(args: Arguments) -> Command:
    """`already_empty` names the recipient fields that the draft lacks now, which need no clearing."""
    command = _create_draft(args)
    given = {flag.removeprefix("--").partition("=")[0] for flag in command.flags}
    settled = given.union(args.list_of("already_empty", RECIPIENT_FIELD, 3))
    # gog keeps these when they are omitted, and an empty value is its only way to clear one.
    kept = ("to", "cc", "bcc") if args.release >= (0, 44, 0) else ("to",)
    cleared = [name for name in kept if name not in settled]
    command.flags += (f"--{name}=" for name in cleared)
    if cleared and args.release >= (0, 50, 1):
        fields = " and ".join(name.title() for name in cleared)
        command.refusal_hint = f"This gog may be unable to empty a draft's {fields}. Make a new draft."
    if "attach" not in given:
        command.flags.append("--clear-attachments")
    command.positionals.append(args.required("draft_id", ID))
    return command


def _modify(args: Arguments, target: str) -> Command:
    changes = {name: args.list_of(name, LABEL, 100) for name in ("add", "remove")}
    flags = [f"--{name}={','.join(labels)}" for name, labels in changes.items() if labels]
    if not flags:
        raise _invalid("it names no label to add or remove.")
    return Command(flags, [args.required(target, ID)])


# `send_draft` is left out on purpose, so that a lane that serves a gate cannot build the command that sends.
BUILDERS: dict[str, Callable[[Arguments], Command]] = {
    "list_labels": lambda _: Command(),
    "search": _search,
    "get_message": _get_message,
    "list_filters": lambda _: Command(),
    "get_auto_forwarding": lambda _: Command(),
    "get_vacation": lambda _: Command(),
    "list_drafts": lambda _: Command(["--all", "--max=500"]),
    "get_draft": lambda args: Command(positionals=[args.required("draft_id", ID)]),
    "create_draft": _create_draft,
    "update_draft": _update_draft,
    "create_label": lambda args: Command(positionals=[args.required("name", LINE)]),
    "modify_message": lambda args: _modify(args, "message_id"),
    "modify_thread": lambda args: _modify(args, "thread_id"),
}


def _validate(name: str, value: object, value_type: ValueType) -> str:
    if not isinstance(value, str) or not value_type.pattern.fullmatch(value):
        raise _invalid(f"{name} must be {value_type.description}.")
    return value


def _invalid(problem: str) -> LaneError:
    """`problem` must not quote the value, which may come from a stranger's mail."""
    return LaneError(Code.REFUSED, f"The lane refused the request: {problem}")
