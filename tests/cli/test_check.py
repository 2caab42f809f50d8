import json
from datetime import timedelta

import pytest
from click.testing import CliRunner

from sendless.cli import cli
from sendless.converge.deploy_inputs import gather_inputs
from sendless.credentials.certificate import LIFETIME, KeyPair
from sendless.credentials.remote_agent import tls_entry
from sendless.errors import BadInput
from sendless.site.load import load_site
from tests.artifacts.gog.files import build
from tests.roles.targets import SETTINGS
from tests.site.sample import PINS, edited

pytestmark = pytest.mark.slow


def sendless(*arguments):
    return CliRunner().invoke(cli, arguments, catch_exceptions=False)


def checked(exit_code, *arguments):
    result = sendless("check", "--json", *arguments)
    assert (result.exit_code, "CANARY" in result.output) == (exit_code, False), result.output
    return json.loads(result.stdout)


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
    [line] = (line for line in refused.stderr.splitlines() if line.strip().startswith("allow_hosts ="))
    site_file.write_text(edited("tools =", f"{line}\ntools =", text=site_file.read_text()))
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
def test_check_refuses_what_apply_would_and_in_its_words(site_file, name, change, words):
    path = site_file.parent / name
    path.write_bytes(change(path.read_bytes()))
    result = sendless("check")
    assert (result.exit_code, result.stdout, words in result.stderr) == (2, "", True)
    with pytest.raises(BadInput) as refusal:
        gather_inputs(load_site(site_file), ["mail1"])
    blockers = [(x["place"], x["cause"]) for x in checked(2)["missing"] if x["blocks_apply"]]
    assert blockers == [(refusal.value.place, refusal.value.cause)]


def test_check_lists_all_that_a_new_site_lacks_in_order(site_file, monkeypatch, mount):
    monkeypatch.chdir(site_file.parent)
    sendless("init", "--draft", "--site", "my site/site.toml")
    path = site_file.parent / "my site/site.toml"
    page = '[hosts.mail1.page]\nurl = "https://mail1.example.com"\n'
    remote = (
        '[agents.far]\nuser = "far"\nmailboxes = ["team"]\nremote.url = "https://mail1.example.com:8443"\n'
    )
    changes = (
        '"secret"',
        f'"{mount}"',
        "tools =",
        'owners = ["dana"]\ntools =',
        '["assistant"]',
        '["assistant", "far"]',
    )
    path.write_text(edited(*changes, text=path.read_text()) + page + remote)
    report = checked(2, "--site", "my site/site.toml")
    site = "--site 'my site/site.toml'"
    assert [(each["what"], *each["commands"]) for each in report["missing"]] == [
        ("placeholder",),
        ("placeholder",),
        (
            "build",
            f"sendless profiles --out 'my site/artifacts' {site}",
            f"sendless pin 'my site/artifacts' {site}",
        ),
        ("client", f"sendless client put team FILE {site}"),
        ("token", f"sendless authorize team read {site}"),
        ("token", f"sendless authorize team draft {site}"),
        ("secret", f"sendless secret put assistant ANTHROPIC_API_KEY {site}"),
        ("bearer", f"sendless connect far {site}"),
        ("certificate", f"sendless connect far {site}"),
        ("certificate", f"sendless certificate mail1 FILE --key FILE {site}"),
    ]
    assert report["unchecked"] == []


@pytest.mark.parametrize(("address", "code"), [("", 2), ("https://127.0.0.1:1", 3)])
def test_without_vault_each_thing_in_it_is_said_to_be_unchecked(monkeypatch, address, code):
    monkeypatch.setenv("VAULT_ADDR", address)
    assert [each["what"] for each in checked(code)["missing"]] == ["placeholder", "placeholder", "vault"]
    assert sendless("check").stderr.splitlines()[-1] == (
        "Not checked without Vault: the OAuth client of checked, the token of checked-read, "
        "the token of checked-draft, MODEL_KEY of assistant."
    )


def test_a_sealed_vault_is_named_once(vault):
    with vault.sealed():
        report = checked(2)
    assert [each["cause"] for each in report["missing"] if each["blocks_apply"]] == ["It is sealed."]
    assert len(report["unchecked"]) == 4


def test_a_token_is_unchecked_without_its_client_and_all_is_without_a_valid_site(site_file, vault):
    vault.put("sendless/checked/client", {"client_id": "1"})
    assert checked(2)["unchecked"] == [{"what": "the token of checked-read", "needs": "its OAuth client"}]
    site_file.write_text("format = 1")
    assert checked(2)["unchecked"] == [{"what": "everything else", "needs": "a valid site file"}]


def test_what_has_expired_is_listed_and_does_not_stop_apply(site_file, vault):
    page = 'agents = ["assistant"]\npage = { url = "https://mail.example.org" }'
    changes = (
        'agents = ["assistant"]',
        page,
        "tools =",
        'owners = ["dana"]\ntools =',
        "mail1.example.com",
        "b",
    )
    site_file.write_text(edited(*changes, "hosts.mail1", "hosts.lapsed", text=site_file.read_text()))
    for lifetime, year, expected in [(timedelta(0), 2020, ["token", "certificate"]), (LIFETIME, 9999, [])]:
        vault.put("sendless/pages/lapsed/tls", tls_entry(KeyPair.self_signed("mail.example.org", lifetime)))
        token = {"refresh_token": "CANARY", "expires_at": f"{year}-01-01T00:00:00+00:00"}
        vault.put("sendless/checked/tokens/read", token)
        listed = [each["what"] for each in checked(0)["missing"] if "has no token" not in each["cause"]]
        assert listed == expected


def test_check_warns_of_a_wildcard_in_an_allow(site_file):
    assert checked(0)["warnings"] == []
    site_file.write_text(edited("effect =", 'subjects = ["a*"]\neffect =', text=site_file.read_text()))
    assert "Warning: agents.assistant.rules[1].subjects: A wildcard permits" in sendless("check").stdout
