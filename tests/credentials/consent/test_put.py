"""`client put` and `secret put`."""

import json
from pathlib import Path

import pytest

from sendless.credentials.vault.secrets import Vault
from sendless.errors import BadInput
from sendless.site.layout import lanes_of
from sendless.site.load import load_site
from tests.credentials.consent.workstation import CLIENT

pytestmark = pytest.mark.slow

PUT = ("client", "put", "team", "client.json")
KEY = ("secret", "put", "assistant", "MODEL_KEY")
KEY_PATH = "sendless/agent-secrets/assistant/MODEL_KEY"
ID = "1-a.apps.googleusercontent.com"
SAMPLES = json.loads((Path(__file__).parents[2] / "samples/vault-entries-1.json").read_text())


def as_apply_reads(lane=0):
    site = load_site(Path("site.toml"))
    return Vault.connect(site).lane_secret(lanes_of(site, "team")[lane])


def agent_key():
    return Vault.connect(load_site(Path("site.toml"))).agent_secret("assistant", "MODEL_KEY")


def test_a_stored_client_leaves_the_lanes_waiting(desk):
    assert "Next: `sendless authorize team`" in desk.ok(*PUT).stdout
    secret = as_apply_reads()
    assert (secret.client_id, secret.waiting) == (desk.client_id, True)
    assert secret.client_secret == desk.client["installed"]["client_secret"]


def test_a_client_saved_on_windows_is_the_same_client(ready):
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be"):
        Path("client.json").write_text(json.dumps(ready.client, indent=4) + "\n", encoding, newline="\r\n")
        report = ready.json(*PUT)
        assert (report["changed"], report["version"]) == (False, 1)


def test_a_file_that_is_not_a_usable_client_is_named_and_the_stored_one_stays(ready):
    whole = {"client_id": ID, "client_secret": "CANARY"}
    files = {
        "not JSON: Expecting value: line 1": "",
        "not JSON: Unterminated string": json.dumps({"installed": whole})[:-5],
        "not a JSON object": [whole],
        "service-account key": {"type": "service_account", "client_id": "1", "private_key": "CANARY"},
        "only at the moment it is made": {"installed": {"client_id": ID}},
        'no "installed" or "web"': whole,
        "a token, not an OAuth client": whole | {"refresh_token": "CANARY"},
        "not a client as Google issues one": {"web": whole | {"client_id": "YOUR_CLIENT_ID"}},
        "more than one": {"installed": whole, "web": whole | {"client_secret": "CANARY-2"}},
        "no OAuth client": {"name": "package.json"},
        "limit of 64 KiB": " " * 70_000,
    }
    for words, content in files.items():
        Path("client.json").write_text(content if isinstance(content, str) else json.dumps(content))
        assert words in ready.refused(2, *PUT)
    assert "No such file" in ready.refused(2, "client", "put", "team", "absent.json")
    assert ready.store.current(CLIENT).number == 1


def test_a_new_secret_for_the_same_client_needs_no_consent(ready):
    ready.ok("authorize", "team")
    Path("client.json").write_text(json.dumps(ready.google.add_secret(ready.client_id)))
    assert "Next: `sendless rotate client team`" in ready.ok(*PUT).stdout
    assert not as_apply_reads().waiting


def test_a_new_client_id_says_that_it_needs_new_consent_before_it_changes_anything(ready):
    ready.ok("authorize", "team")
    ready.download()
    assert "nothing was changed" in ready.refused(2, *PUT)
    assert ready.store.current(CLIENT).number == 1

    assert "need new consent: team-read, team-draft" in ready.ok(*PUT, "--yes").stderr
    with pytest.raises(BadInput, match="sendless authorize team read"):
        as_apply_reads()
    ready.ok("authorize", "team")
    assert (as_apply_reads().client_id, as_apply_reads().waiting) == (ready.client_id, False)


def test_a_lane_with_a_client_of_its_own_is_stored_and_authorized_apart(ready):
    assert "no client of its own" in ready.refused(2, *PUT, "--lane", "draft")
    ready.edit("lanes =", 'clients.draft = "shared/drafting"\nlanes =')
    assert "client put team FILE --lane draft" in ready.refused(2, "authorize", "team")
    first = ready.client_id
    ready.download()
    assert ready.json(*PUT, "--lane", "draft")["waiting"] == ["team-draft"]
    ready.ok("authorize", "team")
    assert [as_apply_reads(lane).client_id for lane in (0, 1)] == [first, ready.client_id]


def test_a_key_is_the_same_however_its_line_ends(desk):
    for typed in ("CANARY $x'#", "CANARY $x'#\n", "\ufeffCANARY $x'# \r\n\r\n"):
        assert desk.json(*KEY, input=typed)["version"] == 1
    assert agent_key() == "CANARY $x'#"


def test_what_is_not_one_bare_key_is_named_and_the_stored_one_stays(desk):
    desk.ok(*KEY, input="CANARY-old")
    inputs = [
        ("Nothing came", "\n"),
        ("line break", "CANARY\nLD_PRELOAD=x\n"),
        ("name in front", "export MODEL_KEY=CANARY"),
        ("quotes around", '"CANARY"'),
        ("not UTF-8", "CANARY".encode("utf-16")),
        ("limit of 16 KiB", "C" * 20_000),
    ]
    for words, value in inputs:
        assert words in desk.refused(2, *KEY, input=value)
    assert agent_key() == "CANARY-old"


def test_a_key_in_the_arguments_is_refused_and_not_repeated(desk):
    assert "history" in desk.refused(2, *KEY, "CANARY")
    assert "history" in desk.refused(2, *KEY[:3], "MODEL_KEY=CANARY")
    assert "not listed" in desk.refused(2, *KEY[:3], "CANARY")
    assert "one that is: MODEL_KEY" in desk.refused(2, *KEY[:3], "model_key")
    assert desk.stored(KEY_PATH) is None


def test_entries_that_the_first_release_stored_are_read(desk):
    for path, data in SAMPLES.items():
        desk.store.replace(desk.store.current(path), data)
    secret = as_apply_reads()
    assert (secret.client_secret, secret.refresh_token, agent_key()) == ("sample-secret", "sample", "sample")
    desk.ok(*PUT, "--yes")
    desk.ok("authorize", "team")
    desk.ok(*KEY, input="CANARY")
    assert {path: sorted(desk.stored(path)) for path in SAMPLES} == {
        path: sorted(data) for path, data in SAMPLES.items()
    }


@pytest.mark.parametrize("path", SAMPLES)
def test_an_entry_of_a_newer_release_is_refused_and_not_overwritten(ready, path):
    ready.store.replace(ready.store.current(path), SAMPLES[path] | {"format": 2})
    command = {CLIENT: PUT, KEY_PATH: KEY}.get(path, ("authorize", "team", "read"))
    assert "Upgrade sendless" in ready.refused(2, *command, input="CANARY")
    assert ready.stored(path)["format"] == 2
