"""The kit's own OpenClaw on a host: its installation, its schedule, its token and its keys."""

import json
import re

import pytest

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
    succeeded(gateway_host.sendless("apply"))
    assert gateway_host.exec("systemctl", "is-active", "sendless-schedule@assistant.timer").returncode != 0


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
def test_a_new_model_key_is_delivered_to_the_gateway(lab, gateway_host):
    key = lab.model.new_key()
    (lab.directory / "new-key.txt").write_text(key)
    succeeded(follow("Replace a model or channel key", gateway_host, {"NAME": KEY_NAME}))
    assert lab.vault.get(MODEL_KEY)["value"] == key
    lab.model.script(say("Hello."))
    assert "Hello." in succeeded(gateway_host.turn("Say hello.")).stdout
