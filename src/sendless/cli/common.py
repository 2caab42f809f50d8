"""Options and output that the commands share."""

import json
from pathlib import Path

import click
from rich.console import Console

site_option = click.option(
    "--site",
    "site_file",
    type=click.Path(path_type=Path),
    envvar="SENDLESS_SITE",
    default="site.toml",
    metavar="FILE",
    help="The site file. Default: $SENDLESS_SITE, then ./site.toml.",
)
limit_option = click.option("--limit", multiple=True, metavar="HOST", help="Only this host. May be repeated.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document on stdout.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")

# Markup is off because much of what we print comes from a host or a user's file.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))
