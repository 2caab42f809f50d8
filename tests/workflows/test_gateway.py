"""The kit's own OpenClaw on a host: its installation, its schedule, its token and its keys."""

import json
import re
from contextlib import contextmanager

import pytest

from sendless.credentials.vault.secrets import agent_secret_path
from sendless.host.common import routine_runs
from sendless.host.root.apply import trial
from sendless.lab.api import MODEL_KEY
from sendless.lab.model import KEY_NAME, call, say
from sendless.lab.processes import wait_until
from tests.workflows import fault_injection
from tests.workflows.hosts import edited, hosts_in, succeeded
from tests.workflows.runbook import follow
from tests.workflows.secrets import copies

PROMPT = "Sort the inbox; $HOME is %h."  # systemd would expand both
PRINT_HTTP_STATUS = """
import sys, urllib.request as r
request = r.Request("http://127.0.0.1:18789/tools/invoke", b"{}", {"Authorization": "Bearer " + input()})
try: r.urlopen(request)
except r.HTTPError as error: print(error.code)
"""


def gateway_token(host):
    return host.exec("cat", host.agent.gateway_env).stdout.strip().partition("=")[2]


def accepts_token(host, secret):
    status = host.exec("python3", "-c", PRINT_HTTP_STATUS, input=f"{secret}\n", check=True).stdout.strip()
    return status != "401"


def in_service(host):
    """The runs of the gateway and the egress service, the gateway's keys, and the other's."""
    egress = host.agent.egress
    commands = (
        ("systemctl", "show", "-P", "InvocationID", host.agent.openclaw_service, egress.service),
        ("cat", host.agent.secrets_env),
        ("systemd-creds", "decrypt", "--name=", egress.credential),
    )
    return [host.exec(*command, check=True).stdout for command in commands]


@contextmanager
def model_key_in_vault(lab, key):
    before = lab.vault.get(MODEL_KEY)
    lab.vault.put(MODEL_KEY, {"value": key})
    try:
        yield
    finally:
        lab.vault.put(MODEL_KEY, before)


def test_the_gateway_runs_on_the_kits_node_which_only_root_can_change(gateway_host):
    unit = "sendless-openclaw@assistant"
    pid = gateway_host.exec("systemctl", "show", "-P", "MainPID", unit).stdout.strip()
    program = gateway_host.exec("readlink", f"/proc/{pid}/exe", check=True).stdout
    assert re.fullmatch(r"/opt/sendless/openclaw/[^/]+/bin/node\n", program)
    unsafe = ("!", "-uid", "0", "-o", "!", "-gid", "0", "-o", "!", "-type", "l", "-perm", "/6022")
    assert gateway_host.exec("find", "/opt/sendless/openclaw", *unsafe, check=True).stdout == ""


def test_a_schedule_starts_a_turn_with_its_prompt_and_passes_the_audit(lab, gateway_host):
    def add_schedule(site):
        site["agents"]["assistant"]["schedule"] = {"every": "1h", "prompt": PROMPT}

    lab.model.script(call("mail__search", query="subject:scheduled"), say("Sorted."))
    site = edited(gateway_host, add_schedule)
    succeeded(lab.sendless("apply", site=site))
    assert wait_until(lab.model.tool_results, 300, pause=0.5)
    assert PROMPT in json.dumps(lab.model.requests())
    assert '"messages"' in lab.model.tool_results()[0]
    succeeded(lab.sendless("verify", site=site))
    assert wait_until(lambda: gateway_host.exec("ls", routine_runs.FOLDER).stdout, 300, pause=0.5)
    status = hosts_in(succeeded(lab.sendless("status", "--json", site=site)))[gateway_host.name]
    state = status["agents"]["assistant"]["routines"]["schedule"]
    assert (state["when"], state["health"], status["page"]) == ("every hour", "ok", None)
    assert state["last_run"] < state["next_run"]
    succeeded(gateway_host.sendless("apply"))
    assert gateway_host.exec("systemctl", "is-active", "sendless-schedule@assistant.timer").returncode != 0


def test_a_wrong_model_key_replaces_nothing_and_is_shown_nowhere(lab, gateway_host, full):
    before, wrong = in_service(gateway_host), "sk-lab-not-the-right-key"
    with model_key_in_vault(lab, wrong):
        done = gateway_host.sendless("apply")
    assert done.returncode == 1
    assert f"model.example.com:8080 refuses {KEY_NAME} (HTTP 401)" in done.stderr
    assert in_service(gateway_host) == before
    journal = gateway_host.exec("journalctl", "--output=export", check=True).stdout
    assert "sendless proof of a key" in journal
    assert wrong not in done.stdout + done.stderr + journal
    assert gateway_host.exec("test", "-e", str(trial.FOLDER)).returncode == 1
    if full:
        assert copies(gateway_host, wrong) == []


@pytest.mark.full_only
def test_a_good_key_waits_until_an_overloaded_service_has_accepted_it(lab, gateway_host):
    before, key = in_service(gateway_host), lab.model.new_key(keep_old=True)
    lab.vault.put(MODEL_KEY, {"value": key})
    with lab.model.overloaded():
        assert f"{KEY_NAME} is unproved" in gateway_host.sendless("apply").stderr
    assert in_service(gateway_host) == before
    assert "unproved" not in succeeded(gateway_host.sendless("apply")).stdout
    assert key in in_service(gateway_host)[2]


@pytest.mark.full_only
def test_apply_delivers_a_key_that_it_cannot_prove_and_says_so(lab, gateway_host):
    def add_key(site):
        site["agents"]["assistant"]["openclaw"]["secrets"].append("OTHER")
        site["agents"]["assistant"]["allow_hosts"] = ["plugin.example.com"]

    lab.vault.put(agent_secret_path("assistant", "OTHER"), {"value": "for-some-plugin"})
    site = edited(gateway_host, add_key)
    assert "The key OTHER of assistant went unproved" in succeeded(lab.sendless("apply", site=site)).stdout
    assert "for-some-plugin" in in_service(gateway_host)[1]
    succeeded(gateway_host.sendless("apply"))


@pytest.mark.full_only
def test_a_first_apply_stops_at_a_refused_key_each_time(lab, new_host):
    host = new_host(release=13, openclaw=True)
    with model_key_in_vault(lab, "sk-lab-not-the-right-key"):
        for _ in range(2):
            done = host.sendless("apply")
            assert (done.returncode, f"refuses {KEY_NAME}" in done.stderr) == (1, True), done.stderr
    assert host.exec("ls", host.agent.secrets_env, host.agent.egress.credential).stdout == ""


@pytest.mark.full_only
def test_resume_returns_once_the_gateway_answers(gateway_host):
    succeeded(gateway_host.sendless("pause", "assistant"))
    succeeded(gateway_host.sendless("resume", "assistant"))
    assert accepts_token(gateway_host, gateway_token(gateway_host))  # It raises if nothing listens.


@pytest.mark.full_only
def test_the_live_controls_pass_on_a_host_with_a_gateway(gateway_host):
    done = succeeded(gateway_host.sendless("verify", "--live", "--json"))
    controls = hosts_in(done)[gateway_host.name]["controls"]
    assert {each["outcome"] for each in controls if each["id"].startswith("LIVE")} == {"pass"}


@pytest.mark.full_only
def test_an_old_gateway_token_is_rejected_even_if_the_rotation_was_killed(gateway_host):
    host = gateway_host
    fault_injection.install(host)
    for side, step in [(side, step) for side in ("host", "controller") for step in range(4)]:
        old = gateway_token(host)
        assert accepts_token(host, old)
        assert fault_injection.run_interrupted(host, step, side, "rotate", "gateway")
        succeeded(host.sendless("plan"))  # waits for the step that is still running on the host
        assert accepts_token(host, old) or accepts_token(host, gateway_token(host))
        succeeded(follow("Rotate a gateway's token", host))
        assert not accepts_token(host, old)
        assert accepts_token(host, gateway_token(host))
        assert copies(host, old) == []


@pytest.mark.full_only
def test_a_new_model_key_is_put_into_service(lab, gateway_host):
    key = lab.model.new_key()
    (lab.directory / "new-key.txt").write_text(key)
    succeeded(follow("Replace a model or channel key", gateway_host, {"NAME": KEY_NAME}))
    assert lab.vault.get(MODEL_KEY)["value"] == key
    lab.model.script(say("Hello."))
    assert "Hello." in succeeded(gateway_host.turn("Say hello.")).stdout
