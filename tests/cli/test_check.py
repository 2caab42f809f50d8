import json

import pytest
from click.testing import CliRunner

from sendless.cli import cli
from sendless.converge.deploy_inputs import gather_inputs
from sendless.credentials.certificate import KeyPair
from sendless.credentials.remote_agent import tls_entry
from sendless.site.load import load_site
from tests.artifacts.gog.files import build
from tests.roles.targets import SETTINGS
from tests.site.sample import PINS, edited

pytestmark = pytest.mark.slow


def sendless(*arguments):
    return CliRunner().invoke(cli, arguments, catch_exceptions=False)


@pytest.fixture(autouse=True)
def site_file(tmp_path, monkeypatch, vault):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    path = tmp_path / "site.toml"
    text = edited(PINS, "", "settings =", 'secrets = ["MODEL_KEY"], settings =')
    path.write_text(text.replace("team", "checked"))
    (tmp_path / "assistant.json5").write_text(SETTINGS)
    for name, value in (vault.env | {"SENDLESS_SITE": str(path)}).items():
        monkeypatch.setenv(name, value)
    vault.put("sendless/checked/client", {"client_id": "1", "client_secret": "CANARY-client"})
    vault.put("sendless/checked/tokens/read", {"refresh_token": "CANARY-token"})
    vault.put("sendless/agent-secrets/assistant/MODEL_KEY", {"value": "CANARY-key"})
    for kind in ("enrol", "read", "draft"):
        build(tmp_path / f"artifacts/gog-{kind}", f"sendless-{kind}")
    sendless("pin", str(tmp_path / "artifacts"))
    return path


def test_check_reports_a_waiting_lane_and_shows_no_secret():
    text, document = sendless("check"), sendless("check", "--json")
    assert (text.exit_code, document.exit_code) == (0, 0)
    assert "checked-draft: ops@example.com, waiting for authorization" in text.stdout
    lanes = json.loads(document.stdout)["lanes"]
    assert {name: lane["status"] for name, lane in lanes.items()} == {
        "checked-read": "authorized",
        "checked-draft": "waiting",
    }
    assert "CANARY" not in text.output + document.output


def test_check_asks_for_the_pages_certificate_until_vault_has_one_for_its_name(site_file, vault):
    page = 'agents = ["assistant"]\npage = { url = "https://mail1.example.com" }'
    owners = ('tools = "mail-only"', 'owners = ["dana"]')
    text = site_file.read_text().replace("hosts.mail1", "hosts.checked")
    site_file.write_text(edited('agents = ["assistant"]', page, *owners, text=text))
    missing = sendless("check")
    assert (missing.exit_code, "Run `sendless certificate checked" in missing.stderr) == (2, True)
    vault.put("sendless/pages/checked/tls", tls_entry(KeyPair.self_signed("other.example.com")))
    wrong = sendless("check")
    assert (wrong.exit_code, "is not for mail1.example.com" in wrong.stderr) == (2, True)
    vault.put("sendless/pages/checked/tls", tls_entry(KeyPair.self_signed("mail1.example.com")))
    assert sendless("check").exit_code == 0


def test_the_checked_inputs_have_the_builds_and_secrets_that_the_hosts_need(site_file):
    inputs = gather_inputs(load_site(site_file), ["mail1"])
    assert inputs.builds["x86_64", "draft"] == site_file.with_name("artifacts") / "gog-draft"
    assert inputs.lanes["checked-read"].refresh_token == "CANARY-token"
    assert inputs.egress_keys == {"assistant": {"MODEL_KEY": "CANARY-key"}}
    assert inputs.agent_secrets == {"assistant": {"MODEL_KEY": "held-by-the-egress-service-model_key"}}
    assert "CANARY" not in repr(inputs)


def test_check_gives_the_line_that_a_second_channel_needs_and_then_says_who_holds_its_key(site_file, vault):
    vault.put("sendless/agent-secrets/assistant/SLACK_BOT_TOKEN", {"value": "CANARY-slack"})
    site_file.with_name("assistant.json5").write_text("{channels: {slack: {}}, " + SETTINGS[1:])
    site_file.write_text(edited('KEY"', 'KEY", "SLACK_BOT_TOKEN"', text=site_file.read_text()))
    refused = sendless("check")
    assert refused.exit_code == 2
    site_file.write_text(
        edited("tools =", f"{refused.stderr.splitlines()[1]}\ntools =", text=site_file.read_text())
    )
    assert "it reaches slack.com:443, *.slack.com:443. It holds SLACK_BOT_TOKEN." in sendless("check").stdout


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("artifacts/gog-read", lambda old: old + b"\0", "The digest of the file is"),
        ("assistant.json5", lambda old: b"{cron: {enabled: true}}", "assistant.json5: cron.enabled"),
        ("site.toml", lambda old: old + b'arch = "aarch64"', "gog.builds.aarch64: No build is pinned"),
        (
            "site.toml",
            lambda old: old.replace(b'KEY"', b'KEY", "OTHER"').replace(
                b"tools =", b'network = "open"\ntools ='
            ),
            "OTHER: Nothing is stored here",
        ),
    ],
)
def test_check_stops_at_bad_input_with_one_message(site_file, name, change, words):
    path = site_file.parent / name
    path.write_bytes(change(path.read_bytes()))
    result = sendless("check")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr
