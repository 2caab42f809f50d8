"""The command table. A command's module is imported only when it runs, so that `--help` is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from sendless import __version__
from sendless.errors import SendlessError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# audience -> command -> (module under sendless.cli, summary). The module defines a command of that name.
COMMANDS = {
    "Ops": {
        "init": ("init", "Write a commented site file, and the profile of its gog build."),
        "profiles": ("builds", "Write gog's safety profiles and list the builds that the site needs."),
        "pin": ("builds", "Record the digests of gog builds in the site file."),
        "check": ("check", "List what the site, its builds and Vault still lack. Touches no host."),
        "plan": ("fleet.provision", "Show what apply would change."),
        "apply": ("fleet.provision", "Make the hosts match the site."),
        "remove": ("fleet.remove", "Undo everything that the kit made on the hosts."),
        "rules": ("fleet.rules", "Show which rule decides a message and an action."),
    },
    "Auditors": {
        "verify": ("fleet.audit", "Audit the hosts."),
        "controls": ("fleet.audit", "List what verify checks."),
        "log": ("fleet.log", "Filter, summarize and export what the agents did."),
        "evidence": ("fleet.evidence", "Gather a period's evidence, or check a pack of it."),
    },
    "Operators": {
        "client": ("client", "Store a mailbox's OAuth client in Vault."),
        "secret": ("secret", "Store an agent's model or channel key in Vault."),
        "authorize": ("authorize", "Get Google's consent for a mailbox's lanes."),
        "rotate": ("fleet.rotate", "Put new secrets into service, with no failed call."),
        "revoke": ("fleet.revoke", "End a mailbox's grant at Google, in Vault and on the hosts."),
        "status": ("fleet.status", "Show each host's lanes, pauses, self-checks and held attempts."),
        "settle": ("fleet.settle", "Say what became of a held attempt."),
        "reset-store": ("fleet.reset_store", "Set a damaged ledger or log aside, and start an empty one."),
        "backup": ("fleet.backup", "Save the ledgers, logs, pauses and workspaces."),
        "restore": ("fleet.backup", "Bring a bare or purged host back, from Vault and a backup."),
        "proposals": ("fleet.settle", "List the changes that an agent has proposed."),
        "pause": ("fleet.pause", "Cut an agent off at once."),
        "resume": ("fleet.pause", "Undo a pause."),
        "mailroom": ("mailroom", "Make a mailbox's labels and filters match the site."),
        "openclaw": ("openclaw", "Run OpenClaw's own command as an agent."),
        "vault": ("vault", "Run a Vault on this machine, if you have none."),
        "connect": ("connect", "Print the settings for an agent on another machine."),
        "certificate": ("certificate", "Store the TLS certificate of a host's page in Vault."),
        "invite": ("fleet.passkeys", "Print a link with which an owner creates a passkey."),
        "passkeys": ("fleet.passkeys", "List and remove the owners' passkeys."),
    },
    "Approvers": {
        "review": ("review", "Decide what the agents have asked for."),
    },
    "Anyone": {
        "demo": ("demo", "Watch an agent draft, and fail to send, on a disposable host."),
        "lab": ("lab", "Run disposable hosts, with stand-ins for Google and the model."),
        "schema": ("schema_and_completion", "Print the site file's JSON Schema."),
        "completion": ("schema_and_completion", "Print the completion script for a shell."),
    },
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for commands in COMMANDS.values() for name in commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for commands in COMMANDS.values():
            if cmd_name in commands:
                module, _ = commands[cmd_name]
                function = cmd_name.replace("-", "_")
                command: click.Command = getattr(import_module(f"{__name__}.{module}"), function)
                return command
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for audience, commands in COMMANDS.items():
            with formatter.section(audience):
                formatter.write_dl([(name, summary) for name, (_, summary) in commands.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        names = [
            CompletionItem(name, help=summary)
            for commands in COMMANDS.values()
            for name, (_, summary) in commands.items()
            if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SendlessError as error:
            click.echo(str(error), err=True)
            ctx.exit(error.exit_code)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Provision hosts on which an agent can read and draft Gmail and cannot send it."""
