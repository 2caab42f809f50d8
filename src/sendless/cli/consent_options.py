"""Arguments and options of the commands that deal with Google's consent."""

import click

from sendless.credentials.consent.flow import FIXED_PORT
from sendless.site.layout import Lane, lanes_of
from sendless.site.model import Site
from sendless.site.values import require_known

no_browser_option = click.option(
    "--no-browser", is_flag=True, help="Open the link yourself, on any machine, and paste where it leads."
)
port_option = click.option(
    "--port",
    type=click.IntRange(1024, 65535),
    metavar="N",
    help=f"The redirect's port on loopback. Default: any that is free, or {FIXED_PORT} for a web client.",
)


def select_lanes(site: Site, mailbox: str, kind: str | None = None) -> list[Lane]:
    """The lane of this kind, or else all of the mailbox's."""
    require_known("MAILBOX", mailbox, site.mailboxes, "a mailbox of this site")
    if kind is not None:
        require_known(f"mailboxes.{mailbox}.lanes", kind, site.mailboxes[mailbox].lanes, "among these")
    return [lane for lane in lanes_of(site, mailbox) if kind in (None, lane.kind)]
