"""`sendless init`: write a starter site. Unless it is told otherwise, its agent can only read mail."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import click
import tomlkit

from sendless.artifacts.gog.discovery import Candidate, choose_builds, scan_folder
from sendless.artifacts.gog.inspection import BUILD_GUIDE_URL
from sendless.artifacts.gog.pins import record_pins
from sendless.artifacts.gog.profiles import profile_text
from sendless.artifacts.gog.requirements import needed_builds
from sendless.cli import starter
from sendless.cli.common import json_option, out, print_json, site_option, yes_option
from sendless.cli.next_steps import builds_folder, for_site, with_builds_folder
from sendless.cli.vault import start
from sendless.credentials.vault.local_login import started_folder
from sendless.credentials.vault.policies import ROLES, policy_text
from sendless.errors import BadInput, os_errors
from sendless.host.common.operations import BuildKind, kit_profile
from sendless.progress import progress
from sendless.site.load import parse_site
from sendless.site.model import ARCHES, Arch, Site
from sendless.templates import render

T = TypeVar("T")

SETTINGS_FILE = "assistant.json5"


@click.command()
@site_option
@click.option("--account", metavar="ADDRESS", help="The mailbox's address.")
@click.option("--host", metavar="[LOGIN@]HOST", help="The host, as you name it to ssh.")
@click.option("--model", metavar="PROVIDER/MODEL", help=f"Default: {starter.DEFAULT_MODEL}.")
@click.option("--draft/--no-draft", default=None, help="Let the agent draft. By default it only reads.")
@click.option("--arch", type=click.Choice(ARCHES), help="The host's architecture, if it is not x86_64.")
@click.option(
    "--ssh-config",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    metavar="FILE",
    help="An ssh_config to use in place of your own.",
)
@click.option(
    "--builds", type=click.Path(path_type=Path), metavar="DIR", help="Pin the gog build that is in DIR."
)
@json_option
@yes_option
def init(
    site_file: Path,
    account: str | None,
    host: str | None,
    model: str | None,
    draft: bool | None,
    arch: Arch | None,
    ssh_config: str | None,
    builds: Path | None,
    as_json: bool,
    yes: bool,
) -> None:
    """Write a commented site file, OpenClaw settings, Vault policies and gog's profile. Overwrites nothing.

    At a terminal, it asks for the address, the host, the model and whether to draft, unless a flag says.
    """
    if os.path.lexists(site_file):
        raise BadInput(site_file, "This already exists.", "Edit it, or name another file with --site.")
    asking = sys.stdin.isatty() and not (yes or as_json)
    mailbox = _answer(
        account, asking, "The mailbox's address", starter.EXAMPLE_ACCOUNT, starter.parse_account
    )
    target = _answer(
        host, asking, "The host, as ssh knows it", starter.EXAMPLE_HOST, starter.parse_destination
    )
    chosen = _answer(model, asking, "The agent's model", starter.DEFAULT_MODEL, starter.parse_model)
    if draft is None:
        draft = asking and click.confirm("Let the agent draft, as well as read?", err=True)
    text = render(
        "starter/site.toml.j2",
        settings=SETTINGS_FILE,
        account=mailbox,
        host=target,
        model=chosen,
        draft=draft,
        arch=arch,
        ssh_config=ssh_config and tomlkit.string(ssh_config).as_string(),
    )
    site = parse_site(text, site_file)
    pins = _find_builds(builds, site) if builds else {}

    settings = site_file.with_name(SETTINGS_FILE)
    extras = {settings: render(f"starter/{SETTINGS_FILE}.j2", model=chosen)}
    extras |= {site_file.with_name(f"sendless-{role}.hcl"): policy_text(role) for role in ROLES}
    written = _write_new({site_file: text}) + _write_new(extras)
    if settings not in written:
        progress.print(
            f"{settings} is kept as it was. Check that it names your model, and {chosen.variable}."
        )
    if pins:
        site = record_pins(site_file, site, pins)
    needed = needed_builds(site, site.hosts)
    profiles = {x: builds_folder(site_file) / f"{kit_profile(x[1])}.yaml" for x in needed if x not in pins}
    written_profiles = _write_new({path: profile_text(kind) for (_, kind), path in profiles.items()})

    if as_json:
        listed = [
            {"arch": build[0], "kind": build[1]}
            | (
                {"status": "pinned"}
                if build in pins
                else {"status": "missing", "profile": str(profiles[build])}
            )
            for build in needed
        ]
        print_json({"format": 1, "written": list(map(str, written)), "builds": listed})
        return
    out.print(f"Wrote {', '.join(map(str, written + written_profiles))}.")
    for build in dict.fromkeys(pins.values()):
        out.print(f"Pinned {build.path}: {build.arch}, {build.profile}, {build.sha256[:12]}.")
    _offer_vault(asking)
    steps = []
    if target.address == starter.EXAMPLE_HOST or mailbox == starter.EXAMPLE_ACCOUNT:
        steps.append(f"Replace each address at example.com in {site_file}.")
    if set(profiles.values()) - set(written_profiles):
        steps.append("Run `sendless profiles --out DIR`, since the profile there may be out of date.")
    steps += [
        f"Build gog v{site.gog.version} for Linux on {build[0]} with {path} baked in, "
        f"as {path.with_name(f'gog-{build[1]}')}. Its own page says how: {BUILD_GUIDE_URL}"
        for build, path in profiles.items()
    ]
    steps += ["Run `sendless pin DIR`."] if profiles else []
    steps.append("Run `sendless authorize team --client FILE`, with the JSON from Google's console.")
    steps.append(f"Run `sendless secret put assistant {chosen.variable}`, and then `sendless apply`.")
    lines = [f"{number}. {step}" for number, step in enumerate(steps, start=1)]
    advice = "\n".join(["Next:", *lines, "At any point, `sendless check` lists what is still missing."])
    out.print(with_builds_folder(for_site(advice, site_file), builds_folder(site_file)))


def _answer(given: str | None, asking: bool, question: str, default: str, parse: Callable[[str], T]) -> T:
    """A flag's value, or else the answer to `question`, which is asked until the answer will do."""
    while given is None and asking:
        try:
            return parse(click.prompt(question, default=default, err=True))
        except BadInput as error:
            progress.print(f"{error.cause} {error.next_step}")
    return parse(default if given is None else given)


def _find_builds(folder: Path, site: Site) -> dict[tuple[Arch, BuildKind], Candidate]:
    candidates, unusable = scan_folder(folder, site.gog.version)
    for problem in unusable:
        progress.print(f"Not usable: {problem}")
    if chosen := choose_builds(candidates, site):
        return chosen
    cause = f"No file named gog* here is a build of gog {site.gog.version} that this site can use."
    raise BadInput(
        folder, f"{cause} Nothing was written.", "Leave out --builds, and init says what to build."
    )


def _write_new(files: Mapping[Path, str]) -> list[Path]:
    """Writes those that do not exist, and returns them."""
    written = []
    for path, text in files.items():
        if not os.path.lexists(path):
            with os_errors(path, "Name a place that you can write to."):
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8") as file:
                    file.write(text)
            written.append(path)
    return written


def _offer_vault(asking: bool) -> None:
    if os.environ.get("VAULT_ADDR", "").strip() or ((own := started_folder(os.environ)) and own.env.exists()):
        return
    out.print("The secrets go in Vault, and VAULT_ADDR is not set.")
    if asking and click.confirm("Start a Vault on this machine now?", err=True):
        click.get_current_context().invoke(start)
    else:
        out.print("Set it to your Vault's URL, or run `sendless vault start` for one on this machine.")
