"""`schema` and `completion`: help for an editor and for a shell."""

import click
from click.shell_completion import get_completion_class

from sendless.cli import cli
from sendless.cli.common import print_json
from sendless.site.model import Site


@click.command()
def schema() -> None:
    """Print the site file's JSON Schema.

    Save it beside the site file, and start that with the line `#:schema ./site.schema.json`.
    """
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print_json(dialect | Site.model_json_schema() | {"title": "sendless site file"})


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes sendless in a shell.

    For bash, put `eval "$(sendless completion bash)"` in ~/.bashrc.
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(cli, {}, "sendless", "_SENDLESS_COMPLETE").source())
