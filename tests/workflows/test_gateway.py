"""What needs a running gateway: its token, its keys and its schedule."""

import json

import pytest

from sendless.lab.api import MODEL_KEY
from sendless.lab.model import KEY_NAME, call, say
from sendless.lab.programs import wait_until
from tests.workflows import fault_injection
from tests.workflows.hosts import edited, hosts_in, succeeded
from tests.workflows.runbook import follow
from tests.workflows.secrets import copies

pytestmark = pytest.mark.full_only  # Each restarts OpenClaw, or runs another.

KNOCK = """
import sys, urllib.request as r
request = r.Request("http://127.0.0.1:18789/tools/invoke", b"{}", {"Authorization": "Bearer " + input()})
try: r.urlopen(request)
except r.HTTPError as error: print(error.code)
"""


def token(host):
    return host.exec("cat", host.agent.gateway_env).stdout.strip().partition("=")[2]


def opens(host, secret):
    status = host.exec("python3", "-c", KNOCK, input=f"{secret}\n", check=True).stdout.strip()
    return status != "401"


def test_the_live_audit_of_a_gateways_host_is_green(gateway_host):
    controls = hosts_in(succeeded(gateway_host.sendless("verify", "--live", "--json")))[gateway_host.name][
        "controls"
    ]
    assert {each["outcome"] for each in controls if each["id"].startswith("LIVE")} == {"pass"}


def test_an_old_gateway_token_opens_nothing_even_if_the_rotation_was_killed(gateway_host):
    host = gateway_host
    fault_injection.install(host)
    for side, step in [(side, step) for side in ("host", "controller") for step in range(4)]:
        old = token(host)
        assert opens(host, old)
        assert fault_injection.stopped(host, step, side, "rotate", "gateway")
        succeeded(host.sendless("plan"))  # which waits for what was under way
        assert opens(host, old) or opens(host, token(host))
        succeeded(follow("Rotate a gateway's token", host))
        assert (opens(host, old), opens(host, token(host)), copies(host, old)) == (False, True, [])


def test_a_new_model_key_is_delivered_and_a_schedule_starts_a_turn_with_its_prompt(lab, gateway_host):
    def scheduled(site):
        site["agents"]["assistant"]["schedule"] = {"every": "1h", "prompt": "Sort the inbox; $HOME is %h."}

    key = lab.model.new_key()
    (lab.directory / "new-key.txt").write_text(key)
    lab.model.script(call("mail__search", query="subject:scheduled"), say("Sorted."))
    site = edited(gateway_host, scheduled)
    succeeded(follow("Replace a model or channel key", gateway_host, {"NAME": KEY_NAME}, site))
    assert lab.vault.get(MODEL_KEY)["value"] == key
    assert wait_until(lab.model.tool_results, 240, pause=0.5)
    assert "Sort the inbox; $HOME is %h." in json.dumps(lab.model.requests())
    succeeded(lab.sendless("verify", site=site))
    succeeded(gateway_host.sendless("apply"))
