"""Gives the controls their evidence under plain pytest, through testinfra's connection to the host."""

import base64
import json
import os
import zlib
from functools import cache
from pathlib import Path

import pytest
from testinfra.host import Host

from sendless.artifacts.gog.fetch import with_binary_digests
from sendless.audit import collector
from sendless.audit.evidence import Evidence, parse_facts
from sendless.errors import SendlessError, suggest
from sendless.site.load import load_site

# testinfra gives a command no stdin, so the collector travels as an argument. It holds no secret.
UNPACK = "import base64,sys,zlib; exec(zlib.decompress(base64.b64decode(sys.argv.pop())))"
LIVE = bool(os.environ.get("SENDLESS_LIVE"))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if not LIVE:
        live = Path(__file__).with_name("test_live.py")
        items[:] = [item for item in items if item.path != live]


@pytest.fixture
def evidence(host: Host) -> Evidence:
    collected = collect_evidence(host)
    if isinstance(collected, SendlessError):
        pytest.fail(str(collected), pytrace=False)
    return collected


@cache
def collect_evidence(host: Host) -> Evidence | SendlessError:
    """An error is returned and not raised, so that it is cached too and the collector runs once per host."""
    try:
        site = with_binary_digests(load_site(Path(os.environ.get("SENDLESS_SITE", "site.toml"))))
        names = {key: name for name, settings in site.hosts.items() for key in (settings.address, name)}
        hostname = host.backend.hostname
        if hostname not in names:
            raise SendlessError(hostname, "the site has no such host.", suggest(hostname, site.hosts))
        scope = collector.scope_for(site, names[hostname], "live" if LIVE else "full")
        packed = base64.b64encode(zlib.compress(collector.script([scope]).encode())).decode()
        result = host.run("/usr/bin/python3 -IS -c %s %s", UNPACK, packed)
        if result.failed:
            cause = f"the collector failed: {result.stderr.strip()[-300:]}"
            raise SendlessError(hostname, cause, "Is --sudo given?")
        return Evidence(site, parse_facts(json.loads(result.stdout.splitlines()[-1]), hostname))
    except SendlessError as error:
        return error
