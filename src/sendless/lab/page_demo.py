"""The demo of the page: a host with a day's work behind it, and an invitation for this machine's browser."""

import subprocess

import tomlkit
from rich.console import Console

from sendless.errors import SendlessError
from sendless.lab import files, network, working_day
from sendless.lab.api import Lab
from sendless.lab.demo import HOST, SENDLESS, use_example_settings
from sendless.lab.host import Host
from sendless.lab.model import say
from sendless.site.page import PROXIED_PORT

OWNER = "owner"
ROUTINE = {"name": "Morning brief", "when": "weekdays at 07:30", "prompt": "What needs an answer today?"}


def run(lab: Lab, console: Console) -> None:
    console.print("\n1. Provision a host whose agent has an owner and a page", style="bold")
    use_example_settings(lab)
    site = tomlkit.parse(lab.site.read_text()).unwrap()
    add_page(site, lab.host(HOST), files.AGENT)
    site["agents"][files.AGENT] |= {"timezone": "Europe/London", "notify_chat": True, "schedules": [ROUTINE]}
    lab.site.write_text(tomlkit.dumps(site))
    _sendless(lab, console, "apply")
    console.print("\n2. Real OpenClaw, with a scripted model, works through a day's mail", style="bold")
    steps = [
        step | {"tool": f"mail__{step['tool']}"} for step in working_day.deliver(lab.google, lab.account)
    ]
    lab.model.script(*steps, say(working_day.SUMMARY))
    turn = lab.turn(HOST, "Go through today's mail.")
    if working_day.SUMMARY not in turn.stdout:
        raise SendlessError("demo", f"the agent should have finished its day. {turn.stderr}")
    console.print(f"   the agent says: {turn.stdout.strip()}")
    console.print("\n3. Invite the owner", style="bold")
    _sendless(lab, console, "invite", OWNER, "--expires=1d")


def add_page(site: files.Table, host: Host, agent: str) -> None:
    """The lab's relay is its proxy. A browser allows passkeys on localhost without a certificate."""
    site["mailboxes"][files.MAILBOX]["lanes"] += ["organize", "send"]
    site["agents"][agent] |= {
        "owners": [OWNER],
        "rules": working_day.RULES,
        "labels": working_day.LABELS,
    }
    site["hosts"][host.name]["page"] = {
        "url": f"http://localhost:{host.forward(PROXIED_PORT)}",
        "behind_proxy": True,
        "listen": str(network.address(host.number)),
        "allow_from": [str(network.SERVICES_IP)],
    }


def _sendless(lab: Lab, console: Console, *arguments: str) -> None:
    console.print(f"$ sendless {' '.join(arguments)}", style="cyan")
    if code := subprocess.call([*SENDLESS, *arguments], env=lab.env, stdin=subprocess.DEVNULL):
        raise SendlessError("demo", f"`sendless {arguments[0]}` exited {code}.")
