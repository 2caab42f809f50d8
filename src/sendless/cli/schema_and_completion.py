"""`sendless schema` for editors, and `sendless completion` for shells."""

import click
from click.shell_completion import get_completion_class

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
    root = click.get_current_context().find_root().command
    click.echo(completer(root, {}, "sendless", "_SENDLESS_COMPLETE").source())
