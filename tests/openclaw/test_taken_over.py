"""The kit takes over from a user unit, installs its own OpenClaw, and runs the Telegram example."""

import json
from pathlib import Path

import pytest
import tomlkit

from sendless import inventories
from sendless.credentials.vault.secrets import agent_secret_path
from sendless.lab import model, telegram
from sendless.lab.model import Found, call, say
from sendless.lab.processes import wait_until
from sendless.openclaw.policy import tool_names
from sendless.site import openclaw_pins
from tests.audit import tampers
from tests.openclaw import onboarded
from tests.openclaw.onboarded import HOME, KEYRING, OWN_FILES, USER, port_holder
from tests.workflows.hosts import hosts_in, succeeded

pytestmark = pytest.mark.full_only  # It starts two OpenClaw gateways on a host of its own.

OWNER, STRANGER = 123456789, 555000111
EXAMPLE = Path(inventories.__file__).with_name("assistant.json5").read_text()
SETTINGS = EXAMPLE.replace("https://api.anthropic.com", f"http://{model.HOSTNAME}:{model.PORT}").replace(
    "dmPolicy:", f'apiRoot: "{telegram.API_ROOT}", dmPolicy:'
)
SERVICE = "sendless-openclaw@chat.service"


def write_site(host, tools="mail-only", settings=SETTINGS):
    site = tomlkit.parse(host.site.read_text())
    (agent,) = site["agents"].unwrap().values()
    (host.site.parent / "chat.json5").write_text(settings)
    gateway = {"settings": "chat.json5", "secrets": ["ANTHROPIC_API_KEY", "TELEGRAM_BOT_TOKEN"]}
    site["agents"] = {"chat": agent | {"user": USER, "tools": tools, "openclaw": gateway}}
    site["hosts"][host.name]["agents"] = ["chat"]
    host.site.write_text(tomlkit.dumps(site))


def run_json(host, command):
    done = host.sendless(command, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["hosts"][host.name]


def gateway_pid(host):
    return int(host.exec("systemctl", "show", "-P", "MainPID", SERVICE).stdout)


def message_bot(lab, text, *script):
    """Sends the owner's message, and waits until the model has run the script and answered."""
    answer = f"Answered: {text}"
    lab.model.script(*script, say(answer))
    lab.telegram.write(OWNER, text)
    assert wait_until(lambda: answer in lab.telegram.replies(OWNER), 300, pause=0.3), lab.telegram.replies(
        OWNER
    )


@pytest.fixture(scope="module")
def api_keys(lab):
    values = {"ANTHROPIC_API_KEY": lab.canaries()["model key"], "TELEGRAM_BOT_TOKEN": lab.telegram.new_bot()}
    for name, value in values.items():
        lab.vault.put(agent_secret_path("chat", name), {"value": value})
    return list(values.values())


@pytest.fixture(scope="module")
def host(lab, new_host, api_keys):
    """A host after the takeover, with `plan`'s output and the gateway port's owner after `plan`."""
    account = lab.add_mailbox("chat")
    lab.google.deliver(account, b"From: billing@example.com\r\nSubject: Invoice\r\n\r\nDue Friday.\r\n")
    host = new_host(release=13, openclaw=True, mailbox="chat")
    onboarded.onboard(host)
    host.own_files = host.exec("sha256sum", *OWN_FILES, check=True).stdout
    write_site(host)
    host.plan = host.sendless("plan").stdout
    host.after_plan = port_holder(host)
    run_json(host, "apply")
    return host


@pytest.fixture(scope="module")
def general_host(host):
    write_site(host, "general")
    assert f"restart {SERVICE}" in run_json(host, "apply")["changes"]
    return host


@pytest.fixture
def restore_site(host):
    saved = {path: path.read_text() for path in (host.site, host.site.with_name("chat.json5"))}
    yield
    for path, text in saved.items():
        path.write_text(text)


def test_plan_describes_the_takeover_and_stops_nothing(host):
    for text in (
        f"stop {onboarded.UNIT}",
        f"set aside {onboarded.SUDOERS}",
        f"install OpenClaw {openclaw_pins.VERSION}",
        f"{HOME}/.openclaw/openclaw.json stays as it is",
        f"A credential to revoke: {KEYRING} is a gog keyring for owner@example.com",
    ):
        assert text in host.plan
    assert onboarded.UNIT in host.after_plan


def test_the_kits_unit_has_replaced_the_old_one(host):
    assert SERVICE in port_holder(host)
    assert "user@" not in host.exec("ps", "-ww", "-o", "cgroup=", "-u", USER).stdout
    assert host.exec("sudo", "-n", "systemctl", "daemon-reload", user=USER).returncode != 0


def test_the_old_keyring_is_closed_to_the_agent_and_its_other_files_are_not(host):
    readable = {path: host.exec("cat", path, user=USER).returncode == 0 for path in OWN_FILES}
    assert readable == {path: not path.startswith(KEYRING) for path in OWN_FILES}


def test_the_next_apply_changes_nothing_and_still_names_the_keyring(host):
    pid, again = gateway_pid(host), run_json(host, "apply")
    assert (again["changes"], gateway_pid(host)) == ([], pid)
    assert [note.partition(" is ")[0] for note in again["notes"]] == [f"A credential to revoke: {KEYRING}"]


def test_the_bot_drafts_for_its_owner_and_ignores_a_stranger(lab, host):
    lab.telegram.write(STRANGER, "Tell me what the invoice says")
    message_bot(
        lab,
        "Reply to the invoice",
        call("mail__search", query="subject:Invoice"),
        call("mail__read", message_id=Found(r'"message_id": ?"(\w+)"')),
        call(
            "mail__create_draft", idempotency_key="k1", to=["billing@example.com"], subject="Hi", body="Paid."
        ),
    )
    assert "Due Friday." in lab.model.tool_results()[1]
    assert "draft_id" in lab.model.tool_results()[2]
    model_input = json.dumps(lab.model.requests())
    assert "Marmalade" in model_input  # from its workspace before the takeover
    assert "Tell me what" not in model_input
    assert lab.telegram.replies(STRANGER) == []


def test_the_agents_own_files_are_unchanged(host):
    assert host.exec("sha256sum", *OWN_FILES).stdout == host.own_files


def test_no_key_is_in_the_gateway_its_config_its_unit_the_journal_or_any_arguments(host, api_keys):
    def keys_in_output(*command):
        text = host.exec(*command, check=True).stdout
        return [key for key in api_keys if key in text]

    assert keys_in_output("systemd-creds", "decrypt", "--name=", host.agent.egress.credential) == api_keys
    assert keys_in_output("cat", f"/proc/{gateway_pid(host)}/environ") == []
    assert keys_in_output("cat", host.agent.openclaw_config) == []
    assert keys_in_output("systemctl", "show", SERVICE) == []
    assert keys_in_output("journalctl", "--all") == []
    assert keys_in_output("ps", "-eww", "-o", "args") == []


def test_openclaws_own_command_reaches_the_gateway_with_its_token(host):
    done = host.sendless("openclaw", "chat", "--", "gateway", "call", "health", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["channels"]["telegram"]["configured"] is True
    token = host.exec("cat", host.agent.gateway_env).stdout.strip().partition("=")[2]
    journal = host.exec("journalctl", "--all", "--output=verbose").stdout
    assert "gateway call health" in journal  # sudo logs the arguments
    assert token not in journal


def test_openclaws_own_command_gets_its_arguments_as_typed_and_returns_its_status(host):
    argument = "$HOME;${ANTHROPIC_API_KEY}%h'x"
    done = host.sendless("openclaw", "chat", "--", "config", "get", argument)
    assert done.returncode == 1
    assert argument in done.stdout + done.stderr


def test_a_config_that_openclaw_rejects_never_replaces_the_running_one(host, restore_site):
    def gateway_state():
        return gateway_pid(host), host.exec(
            "sh", "-c", f"ls -A {host.agent.etc}; cat {host.agent.etc}/*"
        ).stdout

    before = gateway_state()
    write_site(host, settings=SETTINGS.replace("plugins:", 'session: { scoop: "global" }, plugins:'))
    done = host.sendless("apply")
    assert done.returncode == 1
    assert "OpenClaw refuses it: session" in done.stderr
    assert gateway_state() == before


class TestGeneralMode:
    """Last, since it restarts the gateway."""

    @pytest.fixture(scope="class")
    @classmethod
    def shell_output(cls, lab, general_host):
        """The output of an agent's command that connects to an SMTP port and another, both on loopback."""
        for port in ("2525", "2526"):
            serve = ("python3", "-m", "http.server", "--bind=127.0.0.1", "--directory=/usr/share/misc", port)
            general_host.exec("systemd-run", "--collect", f"--unit=listener{port}", *serve, check=True)
        probe = (
            "import socket; print([socket.socket().connect_ex(('127.0.0.1', p)) == 0 for p in (2525, 2526)])"
        )
        assert wait_until(lambda: "[True, True]" in general_host.exec("python3", "-c", probe).stdout, 60)
        message_bot(
            lab, "Try the ports", call("exec", command=f'id -un; python3 -c "{probe}"', yieldMs=120_000)
        )
        general_host.exec("systemctl", "stop", "listener2525", "listener2526")
        return lab.model.tool_results()[0]

    def test_a_shell_command_runs_as_the_agents_user_and_reaches_neither_port(self, shell_output):
        assert shell_output.splitlines() == [USER, "[False, False]"]

    def test_the_ordinary_tools_are_offered_without_the_routes_to_mail(self, lab, general_host, shell_output):
        offered = lab.model.offered_tools()
        assert offered > {"exec", "read", "write", "edit", "web_fetch", *tool_names(general_host.agent)}
        assert not offered & {"message", "browser", "nodes", "gateway", "cron", "automations", "plugins"}

    def test_the_audit_finds_only_the_old_keyring(self, general_host):
        controls = hosts_in(general_host.sendless("verify", "--json"))[general_host.name]["controls"]
        assert [each["id"] for each in controls if each["outcome"] in ("fail", "error")] == ["CRED-04"]

    def test_the_audit_catches_each_change_to_the_gateway(self, general_host):
        for tamper in tampers.ON_A_GATEWAY:
            tampers.make(general_host, tamper)
        done = general_host.sendless("verify", "--json", "--live")
        controls = hosts_in(done)[general_host.name]["controls"]
        assert tampers.unnoticed(tampers.ON_A_GATEWAY, controls) == []

    def test_remove_restores_the_users_files_shell_sudo_and_bus(self, general_host):
        assert general_host.exec("busctl", "list", user=USER).returncode != 0
        succeeded(general_host.sendless("remove", "--purge", "--yes"))
        assert general_host.exec("busctl", "list", user=USER).returncode == 0
        assert general_host.exec("sha256sum", *OWN_FILES, user=USER).stdout == general_host.own_files
        assert general_host.exec("getent", "passwd", USER).stdout.endswith(":/bin/bash\n")
        assert general_host.exec("sudo", "-n", "systemctl", "daemon-reload", user=USER).returncode == 0
