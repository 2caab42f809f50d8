"""Build information, safety profiles and gog's guards."""

import platform

import pytest

from sendless.host.common.buildinfo import read_program
from sendless.host.common.operations import BUILD_KINDS, allowed_commands, kit_profile
from sendless.host.common.probe import REFUSALS
from tests.lab.contract.driver import DRAFT, SEND

pytestmark = pytest.mark.slow

SENDERS = [
    "send",
    *(f"gmail.{name}" for name in ["send", "reply", "reply-all", "forward", "autoreply", "drafts.send"]),
]


def leaf_commands(node, prefix=""):
    for child in node.get("subcommands", ()):
        name = prefix + child["name"]
        yield from leaf_commands(child, f"{name}.") if child.get("subcommands") else [name]


def full_argv(command):
    return [*command.split("."), *REFUSALS[command]]


def test_build_info_and_the_version_command_describe_the_same_build(gog, both_versions):
    for name, suffix in (("read", "-safe"), ("stock", "")):
        with gog.builds[name].open("rb") as file:
            program = read_program(file)
        assert (program.format, program.arch) == ("elf", platform.machine())
        assert program.go.module == f"github.com/{'steipete' if gog.legacy else 'openclaw'}/gogcli"
        assert program.go.has_profile == (name != "stock")
        assert gog(name, "version").json["version"] == f"v{gog.builds.version}{suffix}"
        assert gog(name, "schema", "version").json["build"].split()[0] == f"v{gog.builds.version}{suffix}"


@pytest.mark.parametrize("kind", BUILD_KINDS)
def test_a_build_has_exactly_the_commands_of_its_profile(gog, kind):
    schema = gog(kind, "schema", "--include-hidden").json
    assert schema["automation"]["safety"]["baked_profile"] == {"enabled": True, "name": kit_profile(kind)}
    assert tuple(sorted(leaf_commands(schema["command"]))) == allowed_commands(kind)


def test_a_stock_build_has_no_profile_and_hides_its_settings_aliases(gog):
    schema = gog("stock", "schema", "--include-hidden").json
    assert schema["automation"]["safety"]["baked_profile"] == {"enabled": False}
    assert {*REFUSALS, "gmail.filters.create"} <= set(leaf_commands(schema["command"]))
    assert "gmail.filters.create" not in leaf_commands(gog("stock", "schema").json["command"])


def test_a_profile_refuses_by_name_before_credentials_or_network(gog, both_versions):
    for command in REFUSALS:
        refusal = (
            f'command "{command.replace(".", " ")}" is not included in baked safety profile "sendless-draft"'
        )
        result = gog("draft", "--dry-run", *full_argv(command))
        assert (result.code, result.stdout, result.stderr) == (2, "", refusal + "\n")
    assert gog.google.requests() == []


def test_a_stock_build_accepts_what_a_profile_refuses(gog):
    for command in ("send", "gmail.send", "gmail.drafts.send"):
        assert gog("stock", "--dry-run", *full_argv(command)).json["dry_run"] is True


@pytest.mark.parametrize(("preset", "drafts"), [("readonly", False), ("agent-safe", True)])
def test_upstream_profiles_deny_some_sends_and_leave_others_unlisted(gog, presets, preset, drafts):
    for command, verb in (("gmail.send", "blocked by"), ("gmail.reply", "not included in")):
        assert gog(preset, *full_argv(command)).failed(2, f'is {verb} baked safety profile "{preset}"')
    assert gog(preset, "gmail", "settings", "sendas", "list").failed(2, "is blocked by")
    commands = set(leaf_commands(gog(preset, "schema", "--include-hidden").json["command"]))
    assert {"gmail.get", "auth.list", "drive.ls"} <= commands
    assert not commands & set(REFUSALS)
    assert ("gmail.drafts.create" in commands) == drafts


def test_an_alias_is_refused_under_its_real_name(gog):
    assert gog("draft", "mail", "draft", "post", "r1").failed(2, 'command "gmail drafts send" is not')


def test_usage_errors_exit_2_as_refusals_do(gog, both_versions):
    assert gog("draft", "gmail", "drafts", "send").failed(2, 'expected "<draftId>"')
    assert gog("draft", "gmail", "nonsense").failed(2, "unexpected argument nonsense")
    assert gog("draft", "gmail", "forward", "1").failed(2, "missing flags" if gog.legacy else "not included")


def test_help_on_a_refused_command_exits_0(gog):
    result = gog("draft", "gmail", "send", "--help")
    assert result.code == 0
    assert "not included in baked safety profile" in result.stdout
    assert gog("draft", "schema", "gmail", "send").failed(2, "not included in baked safety profile")


def test_the_no_send_guard_stops_every_direct_send(gog):
    for command in SENDERS:
        result = gog("stock", "--gmail-no-send", *full_argv(command))
        assert result.failed(2, "Gmail sending is blocked by --gmail-no-send")


def test_an_allow_list_narrows_a_build_by_real_names(gog, both_versions):
    def enabled(rules, *command):
        result = gog("mail", *rules.split(), "--dry-run", *command, *DRAFT[3:])
        refusal = 'command "gmail drafts create" is not enabled (set --enable-commands or '
        assert result.code == 0 or result.failed(2, refusal)
        return result.code == 0

    assert enabled("--enable-commands-exact=auth.list,gmail.drafts.create", "mail", "draft", "create")
    assert not enabled("--enable-commands-exact=gmail.drafts,mail.draft.create", "mail", "draft", "create")
    assert enabled("--enable-commands=gmail.drafts --enable-commands-exact=auth.list", *DRAFT[:3])
    assert not enabled("--enable-commands=gmail.draft", *DRAFT[:3])
    assert enabled("--enable-commands-exact=auth.list --enable-commands-exact=all", *DRAFT[:3])
    assert enabled("--enable-commands-exact=", *DRAFT[:3])
    assert gog.google.requests() == []


def test_an_allow_list_is_asked_after_the_profile_and_before_the_no_send_guard(gog, both_versions):
    assert gog("mail", "--enable-commands-exact=gmail.send", *SEND).failed(2, "baked safety profile")
    flags = ("--enable-commands-exact=gmail.get", "--gmail-no-send")
    assert gog("stock", *flags, *SEND).failed(2, 'command "gmail send" is not enabled')


def test_a_later_flag_overrides_the_no_send_guard_and_a_draft_token_sends(gog):
    gog.enrol("draft")
    assert gog("stock", *SEND, GOG_GMAIL_NO_SEND="1").failed(2, "blocked by --gmail-no-send")
    assert gog.stored("sent") == []
    assert gog("stock", "--gmail-no-send", *SEND, "--gmail-no-send=false").json["messageId"]
    assert [mail["To"] for mail in gog.stored("sent")] == ["buyer@example.org"]


def test_the_readonly_guard_lets_no_write_reach_gmail(gog):
    gog.enrol("draft")
    assert gog("draft", "--readonly", *DRAFT).failed(2, "request blocked by --readonly")
    assert gog.statuses("POST", "/drafts") == []
    assert gog("draft", "--readonly", *DRAFT, "--readonly=false").json["draftId"]


def test_help_as_a_flag_value_shows_help_unless_joined_with_equals(gog):
    gog.enrol("draft")
    result = gog("draft", *DRAFT, "--subject", "--help")
    assert not result.stdout.startswith("{")
    assert gog.stored("drafts") == []
    assert gog("draft", *DRAFT, "--subject=--help").code == 0
    assert [draft["Subject"] for draft in gog.stored("drafts")] == ["--help"]


def test_a_query_that_starts_with_a_dash_needs_a_double_dash_before_it(gog):
    gog.enrol("read")
    assert gog("read", "gmail", "messages", "search", "-in:spam").failed(2, "unknown flag -i")
    for query in ("-in:spam", "--help", "--home=/nowhere"):
        assert gog("read", "gmail", "messages", "search", "--", query).json["messages"] == []
        assert gog.google.requests()[-1]["query"]["q"] == [query]
