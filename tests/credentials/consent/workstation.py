"""An operator at work, in this process."""

import json
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import requests
from click.testing import CliRunner

from sendless.cli import cli
from tests.site.sample import edited

ACCOUNT = "ops@example.com"
CLIENT = "sendless/team/client"
SECRET_PREFIXES = ("GOCSPX-", "1//0", "ya29.", "4/0", "4%2F0", "hvs.", "CANARY")


def sendless(*args, input=None):
    """Whatever the command does, it shows no secret and no traceback."""
    result = CliRunner().invoke(cli, list(map(str, args)), input=input, catch_exceptions=False)
    assert [prefix for prefix in SECRET_PREFIXES if prefix in result.output] == []
    return result


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class Desk:
    def __init__(self, google, store, mount):
        self.google, self.store, self.mount = google, store, mount
        self.links = []
        self.answer = lambda url: google.consent(url, ACCOUNT)
        self.edit()
        self.download()

    def edit(self, *replacements):
        keys = '.json5", secrets = ["MODEL_KEY"]'
        Path("site.toml").write_text(edited('"secret"', f'"{self.mount}"', '.json5"', keys, *replacements))

    def download(self, **options):
        self.client = self.google.add_client(**options)
        self.client_id = next(iter(self.client.values()))["client_id"]
        Path("client.json").write_text(json.dumps(self.client))

    def browse(self, url):
        self.links.append(query_of(url))
        assert requests.get(self.answer(url), timeout=60).status_code == 200

    def ok(self, *args, input=None):
        result = sendless(*args, input=input)
        assert result.exit_code == 0, result.output
        return result

    def refused(self, code, *args, input=None):
        result = sendless(*args, input=input)
        assert result.exit_code == code, result.output
        return result.stderr.splitlines()[-1]

    def json(self, *args, input=None):
        return json.loads(self.ok(*args, "--json", input=input).stdout)

    def stored(self, path):
        return self.store.current(path).data

    def token(self, lane):
        return (self.stored(f"sendless/team/tokens/{lane}") or {}).get("refresh_token")
