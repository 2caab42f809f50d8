"""`sendless lab`: disposable hosts, with stand-ins for Google and the model."""

import os
import shlex
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from sendless.cli.common import out, print_json
from sendless.errors import BadInput, os_errors
from sendless.lab.image import RELEASES
from sendless.lab.network import MAX_HOSTS
from sendless.lab.processes import Argument

if TYPE_CHECKING:
    from sendless.lab.api import Lab

dir_option = click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    metavar="DIR",
    help="The lab's folder.",
)
command_argument = click.argument("command", nargs=-1, required=True)


def import_lab_class() -> type["Lab"]:
    """Imports late, so that `--help` works without the `lab` extra."""
    if not all(map(find_spec, ("pexpect", "trustme", "werkzeug"))):
        raise BadInput("lab", "It needs the `lab` extra.", 'In the checkout, run `pip install ".[lab]"`.')
    from sendless.lab.api import Lab

    return Lab


def replace_process(command: Sequence[Argument], env: Mapping[str, str]) -> None:
    with os_errors(command[0], "Name a program after `--`."):
        os.execvpe(command[0], tuple(command), env)


@click.group()
def lab() -> None:
    """Run disposable hosts, with stand-ins for Google and the model. Needs root on Linux."""


@lab.command()
@dir_option
@click.option("--hosts", type=click.IntRange(1, MAX_HOSTS), default=1, metavar="N", help="How many hosts.")
@click.option("--release", type=click.Choice(list(RELEASES)), default=12, help="Their Debian release.")
def up(directory: Path, hosts: int, release: int) -> None:
    """Start bare hosts, Vault and the stand-ins, and write a site file for them."""
    started = import_lab_class().up(directory, hosts, release)
    out.print(f"The lab is up: {', '.join(host.name for host in started.hosts())} on Debian {release}.")
    out.print(f"Its builds are {started.gog}. Next:")
    out.print(f"  . {shlex.quote(str(started.directory / 'env'))}")
    out.print(f"  sendless apply --site {shlex.quote(str(started.site))}")


@lab.command()
@dir_option
def down(directory: Path) -> None:
    """End the lab, however far it had started."""
    import_lab_class()(directory).down()
    out.print("The lab is down.")


@lab.command("exec")
@dir_option
@click.argument("host")
@command_argument
def exec_(directory: Path, host: str, command: tuple[str, ...]) -> None:
    """Run COMMAND as root on HOST."""
    on_host = import_lab_class().open(directory).host(host).command(*command)
    os.umask(0o022)
    replace_process(on_host, os.environ)


@lab.command()
@dir_option
@command_argument
def run(directory: Path, command: tuple[str, ...]) -> None:
    """Run COMMAND here, with the lab's Vault, site and Google."""
    replace_process(command, import_lab_class().open(directory).google_env)


@lab.group()
@dir_option
@click.pass_context
def mail(context: click.Context, directory: Path) -> None:
    """Put mail in the lab's mailbox, and see what it holds."""
    context.obj = directory


@mail.command()
@click.argument("message", metavar="FILE.eml", type=click.File("rb"))
@click.pass_obj
def add(directory: Path, message: BinaryIO) -> None:
    """Deliver a message and print its id."""
    running = import_lab_class().open(directory)
    click.echo(running.google.deliver(running.account, message.read()))


@mail.command("list")
@click.pass_obj
def list_(directory: Path) -> None:
    """Print the inbox, the drafts and the sent mail as JSON."""
    running = import_lab_class().open(directory)
    print_json(running.google.mail(running.account))
