"""`verify` on a host with a real gateway, every kind of route, and a second closed agent."""

import json

import pytest

from sendless.credentials.vault.secrets import agent_secret_path
from sendless.host.common.egress_reports import LOG_TOOL
from sendless.lab import files, model, telegram
from tests.audit import tampers
from tests.audit.audited_host import findings
from tests.workflows.hosts import edited, hosts_in, provisioned, succeeded

pytestmark = pytest.mark.full_only  # It starts a gateway on a host of its own.

OWNER = 123456789


def settings_text():
    settings = json.loads(files.settings_text().partition("\n")[2])
    providers = settings["models"]["providers"]
    for api in ("anthropic-messages", "openai-responses"):
        providers[api] = providers["lab"] | {"api": api}
    settings["channels"] = {"telegram": {"apiRoot": telegram.API_ROOT, "allowFrom": [OWNER]}}
    return json.dumps(settings | {"plugins": {"allow": ["telegram"]}})


@pytest.fixture(scope="module")
def keys(lab):
    values = {model.KEY_NAME: lab.canaries()["model key"], "TELEGRAM_BOT_TOKEN": lab.telegram.new_bot()}
    for name, value in values.items():
        lab.vault.put(agent_secret_path("closed", name), {"value": value})
    return values


@pytest.fixture(scope="module")
def host(lab, new_host, keys):
    def edit(site):
        agent = site["agents"].pop("assistant")
        agent["openclaw"] |= {"settings": "closed.json5", "secrets": list(keys)}
        other = files.agent_table("closed", False) | {"network": "closed", "allow_hosts": ["example.org"]}
        site["agents"] = {"closed": agent, "other": other}
        [settings] = site["hosts"].values()
        settings["agents"] = list(site["agents"])

    (lab.directory / "closed.json5").write_text(settings_text())
    return provisioned(lab, new_host, "closed", edit, release=13, openclaw=True)


def report_of(host, done):
    return hosts_in(done)[host.name]


def test_it_passes_and_its_probes_reach_no_provider_and_raise_no_alarm(lab, host):
    lab.model.script()
    report = report_of(host, succeeded(host.sendless("verify", "--json")))
    assert findings(report["controls"]) == []
    assert {each["outcome"] for each in report["controls"] if each["id"].startswith("EGR")} == {"pass"}
    assert lab.model.requests() == []
    host.exec("systemctl", "restart", host.agent.egress.service, check=True)  # It reports as it stops.
    assert LOG_TOOL not in succeeded(host.sendless("log", "closed")).stdout


def test_a_paused_agent_passes(host):
    succeeded(host.sendless("pause", "closed"))
    report = report_of(host, succeeded(host.sendless("verify", "--json")))
    succeeded(host.sendless("resume", "closed"))
    assert {id for id, _ in findings(report["controls"])} <= {"RUN-02", "LOG-01"}


def test_an_open_agent_passes_and_every_report_says_that_it_is_open(lab, host, tmp_path):
    site = edited(host, lambda site: site["agents"]["closed"].update(network="open"))
    succeeded(lab.sendless("apply", site=site))
    text = succeeded(lab.sendless("verify", f"--html={tmp_path}/a.html", site=site)).stdout
    report = report_of(host, succeeded(lab.sendless("verify", "--json", site=site)))
    succeeded(host.sendless("apply"))
    for shown in (text, (tmp_path / "a.html").read_text()):
        assert "The network of closed is open, because the site says so." in shown
    [(control, observed)] = findings(report["controls"])
    assert (control, "holds MODEL_API_KEY, TELEGRAM_BOT_TOKEN" in observed) == ("EGR-01", True)
    assert [each["network"]["state"] for each in report["access"]] == ["open", "closed"]


def test_each_tamper_is_caught_and_no_key_is_shown(host, keys):
    for tamper in tampers.ON_A_CLOSED_GATEWAY:
        tampers.make(host, tamper)
    done = host.sendless("verify", "--json")
    assert tampers.unnoticed(tampers.ON_A_CLOSED_GATEWAY, report_of(host, done)["controls"]) == []
    script = succeeded(host.sendless("verify", "--export", "-")).stdout
    evidence = host.exec("python3", "-I", "-", input=script, check=True).stdout
    assert [name for name, key in keys.items() if key in done.stdout + done.stderr + evidence] == []
