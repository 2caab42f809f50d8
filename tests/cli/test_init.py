import json
import sys

import pytest
from click.testing import CliRunner

from sendless.artifacts.gog.profiles import profile_text
from sendless.cli import cli
from sendless.cli.starter import PROVIDERS
from sendless.lab.terminal import run_in_terminal
from sendless.openclaw.config import config_for, routing_for
from sendless.site.layout import agents_on
from sendless.site.load import load_site
from tests.artifacts.gog.files import build, sha256


def init(path, *flags):
    return CliRunner().invoke(cli, ["init", "--site", str(path), *map(str, flags)], catch_exceptions=False)


def test_init_writes_a_site_that_can_only_read(tmp_path):
    path = tmp_path / "new folder/site.toml"
    result = init(path)
    assert (result.exit_code, "artifacts/gog-mail" in result.stdout) == (0, True)
    assert (path.parent / "artifacts/sendless-mail.yaml").read_text() == profile_text("mail")
    assert load_site(path).mailboxes["team"].lanes == ("read",)
    config = config_for(agents_on(load_site(path), "mail1")[0], "/home/agent")
    assert not {"mail__create_draft", "mail__redeem_approval"} & set(config["tools"]["allow"])
    rules = [(rule.effect, rule.actions, rule.kind) for rule in load_site(path).agents["assistant"].rules]
    assert rules == [("allow", ("search", "read"), None), ("ask", ("archive", "trash"), None)]


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "assistant.json5").write_text("mine")
    assert init(tmp_path / "site.toml").exit_code == 0
    (tmp_path / "site.toml").write_text("mine")
    assert init(tmp_path / "site.toml").exit_code == 2
    assert [(tmp_path / name).read_text() for name in ("site.toml", "assistant.json5")] == ["mine", "mine"]


def test_a_profile_that_is_there_is_kept_and_not_passed_off_as_current(tmp_path):
    (tmp_path / "artifacts").mkdir()
    (tmp_path / "artifacts/sendless-mail.yaml").write_text("mine")
    assert "may be out of date" in init(tmp_path / "site.toml").stdout
    assert (tmp_path / "artifacts/sendless-mail.yaml").read_text() == "mine"


def test_flags_leave_nothing_to_edit(tmp_path):
    config = tmp_path / 'my "ssh" é'
    config.touch()
    flags = ["--account= O'Neil@Acme.example", "--host=ops@mail", "--draft", "--arch=aarch64"]
    result = init(tmp_path / "site.toml", *flags, "--ssh-config", config)
    assert ("Replace" in result.stdout, "for Linux on aarch64" in result.stdout) == (False, True)
    site = load_site(tmp_path / "site.toml")
    mailbox, host = site.mailboxes["team"], site.hosts["mail1"]
    assert (mailbox.account, mailbox.lanes) == ("o'neil@acme.example", ("read", "draft"))
    assert (host.user, host.address, host.arch, site.ssh.config) == ("ops", "mail", "aarch64", config)
    assert "create_draft" in agents_on(site, "mail1")[0].tools


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_providers_key_is_held_by_the_egress_service(tmp_path, provider):
    init(tmp_path / "site.toml", "--model", f"{provider}/vendor/model-1.5")
    agent = agents_on(load_site(tmp_path / "site.toml"), "mail1")[0]
    [route] = routing_for(agent).routes.values()
    assert (route.endpoint.name, route.endpoint.model) == (provider, "vendor/model-1.5")
    assert agent.settings.openclaw.secrets == (route.endpoint.variable,) == (f"{provider.upper()}_API_KEY",)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--account=ops", "not a mail address"),
        ("--account=", "not a mail address"),
        ('--host=a"\nuser="root', "not a host name"),
        ("--host=@mail", "not a login name"),
        ("--host=openclaw@mail", "has sudo"),
        ("--model=sk-CANARY", "not PROVIDER/MODEL"),
        ("--model=antropic/claude", 'Did you mean "anthropic"?'),
        ("--builds=nowhere", "not a folder"),
    ],
)
def test_a_wrong_flag_is_explained_and_nothing_is_written(tmp_path, flag, words):
    result = init(tmp_path / "site.toml", flag)
    assert (result.exit_code, words in result.stderr, "CANARY" in result.output) == (2, True, False)
    assert list(tmp_path.iterdir()) == []


def test_a_build_is_pinned_only_from_a_folder_that_is_named(tmp_path):
    folder = tmp_path / "artifacts"
    build(folder / "gog-mail", "sendless-send")
    assert init(tmp_path / "site.toml", "--builds", folder).exit_code == 2
    build(folder / "gog-mail", "sendless-mail")
    report = json.loads(init(tmp_path / "site.toml", "--builds", folder, "--json").stdout)
    assert report["builds"] == [{"arch": "x86_64", "kind": "mail", "status": "pinned"}]
    assert load_site(tmp_path / "site.toml").gog.builds["x86_64"]["mail"].sha256 == sha256(
        folder / "gog-mail"
    )
    init(tmp_path / "other.toml")
    assert load_site(tmp_path / "other.toml").gog.builds == {}


def test_at_a_terminal_init_asks_again_after_a_mistake_and_enter_means_no_drafts(tmp_path, monkeypatch):
    monkeypatch.setenv("VAULT_ADDR", "https://vault.example.com")
    answers = [("address [", "dana"), ("address [", "dana@acme.example"), ("model [", ""), ("[y/N]", "")]
    command = [sys.executable, "-m", "sendless", "init", "--host=mail", "--site", tmp_path / "site.toml"]
    code, shown = run_in_terminal(command, answers)
    mailbox = load_site(tmp_path / "site.toml").mailboxes["team"]
    assert (code, mailbox.account, mailbox.lanes) == (0, "dana@acme.example", ("read",))
    assert '"dana" is not a mail address' in shown
