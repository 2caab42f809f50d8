from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sendless.errors import BadInput
from sendless.site.load import load_site, parse_site, select_hosts
from tests.site.sample import DIGEST, SITE, edited, site

HOST = 'agents = ["assistant"]\n'
SECOND_AGENT = 'agents = ["assistant", "other"]\n[agents.other]\nmailboxes = ["team"]\n'
SETTINGS = 'settings = "assistant.json5"'


def refusal(*replacements):
    with pytest.raises(BadInput) as caught:
        site(*replacements)
    return str(caught.value).removeprefix("/srv/site/site.toml: ")


def test_paths_are_relative_to_the_site_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ops")
    monkeypatch.chdir(tmp_path)
    Path("my site").mkdir()
    Path("my site/site.toml").write_text(edited("artifacts/gog-read", "~/my builds/gog-read"))
    loaded = load_site(Path("my site/site.toml"))
    assert loaded.gog.builds["x86_64"]["enrol"].source == f"{tmp_path}/my site/artifacts/gog-enrol"
    assert loaded.gog.builds["x86_64"]["read"].source == "/home/ops/my builds/gog-read"
    assert loaded.agents["assistant"].openclaw.settings == tmp_path / "my site/assistant.json5"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SITE,
        SITE.replace("\n", "\r\n"),
        edited("ops@example.com", " Ops@Example.COM "),
        edited(DIGEST, DIGEST.upper()),
        edited(DIGEST, f"sha256:{DIGEST}"),
        edited(DIGEST, f"SHA256:{DIGEST.upper()}"),
        edited("0.37.0", "v0.37.0"),
        edited('"secret"', '"secret/"'),
        edited("https://", "HTTPS://"),
        edited("artifacts/gog-read", "./artifacts/gog-read"),
    ],
    ids=range(10),
)
def test_differences_of_case_spacing_and_encoding_are_normalized(tmp_path, text):
    (tmp_path / "site.toml").write_bytes(text.encode())
    assert load_site(tmp_path / "site.toml") == site(folder=tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "place", "words"),
    [
        (
            '"read", "draft"]',
            '"read", "drafts"]',
            "mailboxes.team.lanes",
            '"drafts" is not a lane. Did you mean "draft"?',
        ),
        ("account =", "acount =", "mailboxes.team", 'Did you mean "account"?'),
        ("[hosts.", "[host.", "top level", 'Did you mean "hosts"?'),
        *(
            (HOST, f"{HOST}{table}", section, f'is not {noun} of this site. Did you mean "{name}"?')
            for table, section, noun, name in [
                ('[[agents.asistant.rules]]\neffect = "deny"', "agents", "an agent", "assistant"),
                ('[[agents.Assistant.rules]]\neffect = "deny"', "agents", "an agent", "assistant"),
                ("[agents.asistant.openclaw]\nprot = 1", "agents", "an agent", "assistant"),
                ('[[agents.assistent.schedules]]\nname = "Brief"', "agents", "an agent", "assistant"),
                ("[mailboxes.taem.mailroom]", "mailboxes", "a mailbox", "team"),
                ('[hosts.mail.page]\nurl = "https://a.example"', "hosts", "a host", "mail1"),
            ]
        ),
        ("[agents.assistant]", "[agents.asistant]", "agents", 'knows "asistant" as "assistant"'),
        (HOST, SECOND_AGENT.replace("other", "assistant2"), "agents.assistant2.user", "required"),
        ("agents.assistant.rules", "agents.rules", "agents", "It belongs under [agents.assistant]."),
        ("agents.assistant.rules", "rules", "top level", "It belongs under [agents.assistant]."),
        ("agents.assistant.rules", "assistant.rules", "top level", 'Did you mean "agents.assistant"?'),
        ("[mailboxes.team]", "[mailboxes]", "mailboxes", "It belongs under [mailboxes.NAME]."),
        ("effect =", 'owners = ["a"]\neffect =', "agents.assistant.rules[1]", "under [agents.assistant]."),
        ("tools =", 'senders = ["a.b"]\ntools =', "agents.assistant", "under [[agents.assistant.rules]]."),
        ("tools =", "secrets = []\ntools =", "agents.assistant", "under [agents.assistant.openclaw]."),
        (HOST, HOST + "lanes = []", "hosts.mail1", "It belongs under [mailboxes.team]."),
        (HOST, HOST + "allow_host = []", "hosts.mail1", '"allow_hosts"? It belongs under [agents.assistant]'),
        ("effect =", 'label = "a"\neffect =', "agents.assistant.rules[1]", 'Did you mean "labels"?'),
        ("effect =", "efect =", "agents.assistant.rules[1]", 'Did you mean "effect"?'),
        ("settings =", "setings =", "agents.assistant.openclaw", 'Did you mean "settings"?'),
        ("profile =", "profil =", "gog.builds.x86_64.draft", 'Did you mean "profile"?'),
        ("x86_64", "amd64", "gog.builds", 'Did you mean "x86_64"?'),
        ("enrol =", "enroll =", "gog.builds.x86_64", 'not a kind of build. Did you mean "enrol"?'),
        ('"mail-only"', '"mail_only"', "agents.assistant.tools", 'Did you mean "mail-only"?'),
        ('["team"]', '["teams"]', "agents.assistant.mailboxes", 'Did you mean "team"?'),
        ('["team"]', "[]", "agents.assistant.mailboxes", "empty"),
        ('["team"]', '"team"', "agents.assistant.mailboxes", "Write a list"),
        ('["assistant"]', '["asistant"]', "hosts.mail1.agents", 'Did you mean "assistant"?'),
        ("mailboxes.team", "mailboxes.My-Team", "mailboxes", "not a usable name"),
        ('user = "openclaw"\n', "", "agents.assistant.user", "required"),
        ("format = 1", "format = 2\nnovelty = 1", "format", "Upgrade sendless"),
        ("format = 1", "format = true", "format", "`format = 1`"),
        ("format = 1", "", "format", "`format = 1`"),
        ("0.37.0", "0.34.0", "gog.version", "Use 0.34.1 or newer"),
        ('"0.37.0"', "0.37", "gog.version", "text in quotes"),
        ('"openclaw"', '"root"', "agents.assistant.user", "a user of its own"),
        ('"openclaw"', '"sendless-team-read"', "agents.assistant.user", "a user of its own"),
        (HOST, HOST + 'user = "openclaw"', "agents.assistant.user", "has sudo"),
        ('"search", ', '"send", ', "agents.assistant.rules[1].actions", "only when a person says so"),
        ('["read", "draft"]', '["draft"]', "mailboxes.team.lanes", "needs the read lane"),
        ('["read", "draft"]', '["read", "read"]', "mailboxes.team.lanes", "twice"),
        ("lanes =", 'clients.send = "a/b"\nlanes =', "mailboxes.team.clients.send", "no send lane"),
        ('"agent-safe"', '"agentsafe"', "gog.builds.x86_64.draft.profile", 'Did you mean "agent-safe"?'),
        ('"agent-safe"', '"readonly"', "gog.builds.x86_64.draft.profile", "not a profile for the draft"),
        ('"agent-safe"', '"stock"', "gog.builds.x86_64.draft.profile", "only the send lane"),
        (f', sha256 = "{DIGEST}"', "", "gog.builds.x86_64.enrol.sha256", "not pinned"),
        (DIGEST, DIGEST[1:], "gog.builds.x86_64.enrol.sha256", "not a SHA-256"),
        (
            "profile =",
            f'binary_sha256 = "{"c" * 64}", profile =',
            "gog.builds.x86_64.draft.binary_sha256",
            ".tar.gz",
        ),
        ("https://", "http://", "gog.builds.x86_64.draft.source", "Use an https://"),
        ("https://", "https://ops:CANARY@", "gog.builds.x86_64.draft.source", "holds no secret"),
        ("https://", "https://[", "gog.builds.x86_64.draft.source", "not a URL"),
        (HOST, "agents = []", "agents.assistant", "No host runs"),
        (HOST, f'{HOST}[hosts.mail2]\naddress = "b"\n{HOST}', "hosts.mail2.agents", "already on mail1"),
        (
            HOST,
            f'{HOST}[hosts.b]\naddress = "Mail1.example.com"\nagents = []',
            "hosts.b.address",
            "same address",
        ),
        (HOST, SECOND_AGENT + 'user = "openclaw"', "agents.other.user", "share a gate"),
        (HOST, SECOND_AGENT + 'user = "b"\nopenclaw.command = "/b"', "agents.other.openclaw.port", "18789"),
        (HOST, HOST + "port = true", "hosts.mail1.port", "whole number"),
        (HOST, HOST + "port = 70000", "hosts.mail1.port", "65535"),
        ("mail1.example.com", "ops@mail1:22", "hosts.mail1.address", "`user` and `port`"),
        (SETTINGS, 'secrets = ["sk-CANARY"]', "agents.assistant.openclaw.secrets", "belongs in Vault"),
        *(
            (SETTINGS, f'secrets = ["{name}"]', "agents.assistant.openclaw.secrets", "how OpenClaw runs")
            for name in ("PATH", "NODE_OPTIONS", "LD_PRELOAD", "OPENCLAW_CONFIG_PATH", "VAULT_TOKEN")
        ),
    ],
)
def test_a_mistake_is_reported_with_its_key_and_next_step(old, new, place, words):
    message = refusal(old, new)
    assert message.startswith(f"{place}: ")
    assert words in message
    assert "CANARY" not in message


@pytest.mark.parametrize(
    "suffix", [r"\n", r"\nUser=root", " x", ";x", "$(x)", "%h", r"\"", r"\u0000", r"\u212a"]
)
def test_no_value_that_reaches_a_host_can_contain_shell_or_unit_syntax(suffix):
    for value in (
        "openclaw",
        "ops@example.com",
        "/usr/bin/openclaw",
        "mail1.example.com",
        "secret",
        "0.37.0",
    ):
        assert refusal(f'"{value}"', f'"{value}{suffix}"').isprintable()
    for table in ("mailboxes.team", "hosts.mail1"):
        assert refusal(table, table.replace(".", '."') + f'{suffix}"').isprintable()


@pytest.mark.parametrize("value", ["openclaw", "ops@example.com", "mail1.example.com"])
def test_a_value_that_starts_with_a_hyphen_is_refused(value):
    assert "is not" in refusal(f'"{value}"', f'"-{value}"')


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (edited('"secret"', "secret").encode(), "line 4"),
        (edited('"secret"', "“secret”").encode(), "line 4.*left double quotation mark"),
        (edited("mount = ", "mount =\xa0").encode(), "line 4.*no-break space"),
        (SITE.replace("\n", "\r").encode(), "line ends"),
        (f"```toml\n{SITE}```".encode(), "Remove the lines with ```"),
        (edited("effect =", 'subjects = ["5\\*"]\neffect =').encode(), "in single quotes"),
        (edited(HOST, HOST * 2).encode(), "has this key already"),
        (SITE.encode("utf-16"), "Save the file as UTF-8"),
        (b"#" * (1 << 20) + b"\n", "limit of 1 MiB"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
    ],
    ids=["unquoted", "curly quotes", "nbsp", "cr", "fence", "backslash", "twice", "utf-16", "huge", "deep"],
)
def test_a_file_that_is_not_toml_is_explained(tmp_path, content, words):
    (tmp_path / "site.toml").write_bytes(content)
    with pytest.raises(BadInput, match=words):
        load_site(tmp_path / "site.toml")


def test_a_required_key_that_a_rule_took_for_its_own_is_traced():
    line = 'mailboxes = ["team"]\n'
    assert "The one under [[agents.assistant.rules]]" in refusal(line, "", "effect =", f"{line}effect =")


def test_a_missing_site_points_to_init(tmp_path):
    with pytest.raises(BadInput, match="sendless init"):
        load_site(tmp_path / "site.toml")


def test_limit_chooses_among_the_sites_hosts():
    two = site(HOST, f'{HOST}[hosts.mail2]\naddress = "2001:db8::2"\nagents = []')
    assert select_hosts(two, ()) == ("mail1", "mail2")
    assert select_hosts(two, ("mail2", "mail2")) == ("mail2",)
    with pytest.raises(BadInput, match="Did you mean"):
        select_hosts(two, ("mail3",))


@settings(max_examples=150)
@given(
    st.sampled_from([line for line in SITE.splitlines() if " = " in line]),
    st.sampled_from(["{} = {}", "{}.x = {}", "x{} = {}"]),
    st.sampled_from(["1", '""', "[]", "[[]]", "[1]", "{}", "[{}]", "{a = 1}", "true", "1979-05-27", "nan"]),
    st.booleans(),
)
def test_any_wrong_value_loads_or_raises_bad_input(line, form, value, pinning):
    text = edited(line, form.format(line.partition(" = ")[0], value))
    try:
        outcome = parse_site(text, Path("site.toml"), pinning=pinning).format
    except BadInput as error:
        outcome = str(error).partition(":")[0]
    assert outcome in (1, "site.toml")
