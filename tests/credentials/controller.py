"""Run the operator's commands in this process."""

import json
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import requests
from click.testing import CliRunner

from sendless.cli import cli
from sendless.credentials.vault.secrets import SecretReader
from sendless.credentials.vault.store import Store
from sendless.site.layout import lanes_of
from sendless.site.load import load_site
from tests.site.sample import edited

ACCOUNT = "ops@example.com"
CLIENT_PATH = "sendless/team/client"
PUT_CLIENT = ("client", "put", "team", "client.json")
PUT_SECRET = ("secret", "put", "assistant", "MODEL_KEY")
SECRET_PATH = "sendless/agent-secrets/assistant/MODEL_KEY"
SECRET_PREFIXES = ("GOCSPX-", "1//0", "ya29.", "4/0", "4%2F0", "hvs.", "CANARY")


def sendless(*args, input=None):
    """Run a command, and assert that it prints no secret and raises no exception."""
    result = CliRunner().invoke(cli, list(map(str, args)), input=input, catch_exceptions=False)
    assert [prefix for prefix in SECRET_PREFIXES if prefix in result.output] == []
    return result


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class Controller:
    def __init__(self, google, store, mount):
        self.google, self.store, self.mount = google, store, mount
        self.consent_requests = []
        # Takes the consent link, and returns the address to which Google redirects.
        self.consent = lambda url: google.consent(url, ACCOUNT)
        self.edit_site()
        self.download_client()

    def edit_site(self, *replacements):
        keys = '.json5", secrets = ["MODEL_KEY"]'
        Path("site.toml").write_text(edited('"secret"', f'"{self.mount}"', '.json5"', keys, *replacements))

    def download_client(self, **options):
        self.client = self.google.add_client(**options)
        self.client_id = next(iter(self.client.values()))["client_id"]
        Path("client.json").write_text(json.dumps(self.client))

    def browse(self, url):
        self.consent_requests.append(query_of(url))
        assert requests.get(self.consent(url), timeout=60).status_code == 200

    def succeeds(self, *args, input=None):
        result = sendless(*args, input=input)
        assert result.exit_code == 0, result.output
        return result

    def fails(self, code, *args, input=None):
        result = sendless(*args, input=input)
        assert result.exit_code == code, result.output
        return result.stderr.splitlines()[-1]

    def json(self, *args, input=None):
        return json.loads(self.succeeds(*args, "--json", input=input).stdout)

    def stored(self, path):
        return self.store.current(path).data

    def lane_secret(self, index=0):
        """As `apply` reads it, with the login that is in the environment."""
        site = load_site(Path("site.toml"))
        return SecretReader(site, Store.connect(site)).lane_secret(lanes_of(site, "team")[index])

    def model_key(self):
        site = load_site(Path("site.toml"))
        return SecretReader(site, Store.connect(site)).agent_secret("assistant", "MODEL_KEY")

    def token(self, lane):
        return (self.stored(f"sendless/team/tokens/{lane}") or {}).get("refresh_token")
