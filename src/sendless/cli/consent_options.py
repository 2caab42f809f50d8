"""Arguments and options of the commands that deal with Google's consent."""

import click

from sendless.credentials.consent.flow import FIXED_PORT
from sendless.errors import BadInput, suggest
from sendless.site.layout import Lane, lanes_of
from sendless.site.model import Site
from sendless.site.values import quoted

no_browser_option = click.option(
    "--no-browser", is_flag=True, help="Open the link yourself, on any machine, and paste where it leads."
)
port_option = click.option(
    "--port",
    type=click.IntRange(1024, 65535),
    metavar="N",
    help=f"The redirect's port on loopback. Default: any that is free, or {FIXED_PORT} for a web client.",
)


def named_lanes(site: Site, mailbox: str, kind: str | None = None) -> list[Lane]:
    """The lane of this kind, or else all of the mailbox's."""
    if mailbox not in site.mailboxes:
        raise BadInput(
            "MAILBOX", f"{quoted(mailbox)} is not a mailbox of this site.", suggest(mailbox, site.mailboxes)
        )
    kinds = site.mailboxes[mailbox].lanes
    if kind is not None and kind not in kinds:
        raise BadInput(
            f"mailboxes.{mailbox}.lanes", f"{quoted(kind)} is not among these.", suggest(kind, kinds)
        )
    return [lane for lane in lanes_of(site, mailbox) if kind in (None, lane.kind)]
