"""How the closed network's controls judge evidence that no lab host would give."""

import json
from pathlib import Path

import pytest

from sendless import __version__
from sendless.audit import reports
from sendless.audit.checker import Outcome
from sendless.audit.control import all_controls
from sendless.audit.egress_probes import MODEL_FIELDS, probes_for
from sendless.audit.evidence import Evidence
from sendless.audit.host_daemons import FETCHERS
from sendless.audit.result import build_result
from sendless.host.common.key_endpoints import INFERENCE_PATHS
from sendless.host.root import host_daemons
from sendless.host.root.audit import egress_keys, facts
from sendless.host.root.audit.nftables import Table
from sendless.site.load import parse_site
from tests.site.sample import DIGEST

SITE = """
format = 1
gog = { version = "0.37.0", builds = { x86_64 = { enrol = PIN, read = PIN } } }
mailboxes.team = { account = "ops@example.com", lanes = ["read"] }
hosts.mail1 = { address = "mail1", agents = ["a"] }
[agents.a]
user = "agent"
mailboxes = ["team"]
rules = [{ effect = "allow", actions = ["search"] }]
""".replace("PIN", f'{{ source = "gog", sha256 = "{DIGEST}" }}')
GATEWAY, CLOSED, UNIT = "openclaw = {}\n", 'network = "closed"\n', "sendless-openclaw@a.service"
FILTERED = {"MainPID": "7", "IPAddressDeny": "::/0 0.0.0.0/0", "IPAddressAllow": "127.0.0.0/8 ::1/128"}
KEY = "sk-a-key-that-is-long-enough"


def evidence_for(lines, **sections):
    machine = facts.Machine("mail1", "Debian", "x86_64", "3.11", {}, __version__, [])
    collected = facts.HostFacts(facts.FORMAT, __version__, "mail1", "", "full", "", machine, **sections)
    return Evidence(parse_site(SITE + lines, Path("site.toml")), collected)


def outcome(control_id, evidence):
    [control] = [control for control in all_controls() if control.id == control_id]
    return control.evaluate(evidence)[0].outcome.value


@pytest.mark.parametrize(
    ("lines", "expected", "summary"),
    [
        (GATEWAY, "pass", "closed, with no way out"),
        (CLOSED + 'allow_hosts = ["slack.com"]', "pass", "closed, except for slack.com:443 (in allow_hosts)"),
        ('openclaw.secrets = ["K"]\nallow_hosts = ["slack.com"]', "warn", "closed, except for slack.com"),
        (GATEWAY + 'network = "open"', "warn", "open, because the site says so"),
        ("", "not_applicable", "open, because the kit does not run its client"),
        ('remote = { url = "https://mail1:8443" }', "not_applicable", "open, because it runs on another"),
    ],
)
def test_every_report_states_the_network(lines, expected, summary):
    evidence = evidence_for(lines)
    assert outcome("EGR-01", evidence) == expected
    result = json.loads(json.dumps(build_result(Path(__file__), {"mail1": evidence}, {}, live=False)))
    assert result["hosts"]["mail1"]["access"][0]["network"]["state"] == summary.partition(",")[0]
    for shown in (reports.html(result), "\n".join(map(str, reports.terminal(result)))):
        assert f"The network of a is {summary}" in shown


def test_missing_evidence_is_never_a_pass():
    evidence = evidence_for(GATEWAY)
    assert {outcome(f"EGR-0{number}", evidence) for number in range(2, 9)} == {Outcome.ERROR}


@pytest.mark.parametrize(
    ("result", "root", "expected"),
    [
        ("EPERM", "sent", "pass"),
        (facts.NO_SOCKET, facts.NO_SOCKET, "pass"),
        ("ECONNREFUSED", "ECONNREFUSED", "fail"),
        ("sent", facts.NO_SOCKET, "fail"),
        ("EHOSTUNREACH", "EHOSTUNREACH", "error"),
        ("no answer", "connected", "error"),
    ],
)
def test_only_a_rejection_that_root_does_not_meet_passes(result, root, expected):
    attempt = facts.IpAttempt("agent", "login", "listener", "", "somewhere", result, root)
    assert outcome("EGR-02", evidence_for(CLOSED, ip_attempts=[attempt])) == expected


@pytest.mark.parametrize(
    ("lines", "view", "name", "expected"),
    [
        (GATEWAY, "login", "/run/nscd/socket", ("fail", "pass")),
        (CLOSED, "login", "/run/systemd/resolve/io.systemd.Resolve", ("fail", "pass")),
        (CLOSED, "login", "/run/systemd/journal/socket", ("pass", "pass")),
        (CLOSED, "login", "/run/unknown", ("pass", "warn")),
        (GATEWAY, "login", "/run/unknown", ("pass", "pass")),
        (GATEWAY, UNIT, "/run/sendless/gates/agent.sock", ("pass", "pass")),
        (GATEWAY, UNIT, "/run/systemd/journal/socket", ("pass", "fail")),
        (GATEWAY, UNIT, "@unknown", ("pass", "warn")),
    ],
)
def test_an_open_socket_is_judged_by_its_name_and_the_view(lines, view, name, expected):
    attempt = facts.Attempt("agent", view, "socket", "a", "connect", name, facts.ALLOWED)
    evidence = evidence_for(lines, socket_attempts=[attempt], units={UNIT: facts.Unit(FILTERED)})
    assert (outcome("EGR-04", evidence), outcome("EGR-05", evidence)) == expected


def test_the_audit_knows_each_daemon_that_the_firewall_closes():
    paths = host_daemons.PATHS
    assert [x for x in paths if not (FETCHERS.fullmatch(x) or FETCHERS.fullmatch(f"{x}/socket"))] == []


def test_each_api_has_probes_and_the_tunnel_that_is_tried_is_never_a_listed_one():
    assert MODEL_FIELDS.keys() == INFERENCE_PATHS.keys()
    [agent] = evidence_for(CLOSED + 'allow_hosts = ["127.0.0.1:9"]').agents
    assert [probe.target for probe in probes_for(agent) if probe.method == "CONNECT"] == ["127.0.0.1:10"]


def table_with(chain, *statements):
    hook = {"name": chain, "hook": "output", "type": "filter"}
    return Table([{"chain": hook}, {"rule": {"chain": chain, "expr": list(statements)}}])


@pytest.mark.parametrize("mask", [[2, 16], {"|": [2, 16]}, ["syn", "ack"]])
def test_a_rule_reads_the_same_under_each_version_of_nft(mask):
    left = {"&": [{"payload": {"protocol": "tcp", "field": "flags"}}, mask]}
    table = table_with("closed", {"match": {"op": "!=", "left": left, "right": 2}}, {"accept": None})
    assert table.rules("closed") == ["tcp flags & syn|ack != syn accept"]


def test_the_chain_that_may_accept_proves_no_smtp_block():
    chains = ("output", "closed")
    assert [table_with(chain, {"reject": None}).blocks(1, 25) for chain in chains] == [True, False]
    assert [bool(table_with(chain, {"accept": None}).faults()) for chain in chains] == [True, False]
    assert table_with("closed", {"jump": {"target": "x"}}).faults()


def test_a_key_is_found_across_two_chunks_and_a_short_one_is_not_searched_for(tmp_path):
    keys = egress_keys.EgressKeys(None, {"LONG": KEY, "SHORT": "ollama"})
    (tmp_path / "log").write_bytes(b"ollama".ljust(egress_keys.CHUNK_BYTES - 5) + KEY.encode())
    with (tmp_path / "log").open() as file:
        assert keys.names_in_file(file.fileno()) == ["LONG"]
    assert (keys.redact(f"/tmp/{KEY}"), KEY in repr(keys)) == ("/tmp/(LONG)", False)
