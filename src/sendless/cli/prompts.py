"""Interactive prompts. Nothing is asked when stdin is not a terminal."""

import sys

import click

from sendless.errors import BadInput

MAX_SECRET_BYTES = 16 * 1024


def confirm(question: str, yes: bool) -> None:
    """Return only if the person agrees, or gave --yes."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise BadInput(
            "--yes", "There is no terminal to ask at, and nothing was changed.", "Give it to go ahead."
        )
    if not click.confirm(question, err=True):
        raise click.Abort


def read_secret(label: str, confirmation: bool = False) -> str:
    """One line, typed without echo or piped in. An argument would show in shell history and in `ps`."""
    if sys.stdin.isatty():
        return str(click.prompt(label, hide_input=True, confirmation_prompt=confirmation, err=True)).strip()
    data = sys.stdin.buffer.read(MAX_SECRET_BYTES + 1)
    if len(data) > MAX_SECRET_BYTES:
        raise BadInput("stdin", "This is larger than the limit of 16 KiB.", "Give the value alone.")
    try:
        text = data.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise BadInput("stdin", "This is not UTF-8 text.", "Save it as UTF-8, or type it.") from None
    if not text:
        raise BadInput("stdin", "Nothing came.", "Pipe the value in, or run the command at a terminal.")
    if not text.isprintable():
        raise BadInput("stdin", "This holds a line break or a control character.", "Give one line.")
    return text
