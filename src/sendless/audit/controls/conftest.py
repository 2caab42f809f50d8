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
from sendless.audit import briefing
from sendless.audit.evidence import Evidence, parse
from sendless.errors import SendlessError, suggest
from sendless.site.load import load_site

# testinfra gives a command no stdin, so the collector travels as an argument. It holds no secret.
UNPACK = "import base64,sys,zlib; exec(zlib.decompress(base64.b64decode(sys.argv.pop())))"


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if not os.environ.get("SENDLESS_LIVE"):
        live = Path(__file__).with_name("test_live.py")
        items[:] = [item for item in items if item.path != live]


@pytest.fixture
def evidence(host: Host) -> Evidence:
    gathered = gather(host)
    if isinstance(gathered, SendlessError):
        pytest.fail(str(gathered), pytrace=False)
    return gathered


@cache
def gather(host: Host) -> Evidence | SendlessError:
    """One command for each host, however many controls there are, and even if it fails."""
    try:
        site = with_binary_digests(load_site(Path(os.environ.get("SENDLESS_SITE", "site.toml"))))
        names = {key: name for name, settings in site.hosts.items() for key in (settings.address, name)}
        asked = host.backend.hostname
        if asked not in names:
            raise SendlessError(asked, "the site has no such host.", suggest(asked, site.hosts))
        brief = briefing.brief_for(site, names[asked], "live" if os.environ.get("SENDLESS_LIVE") else "full")
        packed = base64.b64encode(zlib.compress(briefing.script([brief]).encode())).decode()
        done = host.run("/usr/bin/python3 -IS -c %s %s", UNPACK, packed)
        if done.failed:
            raise SendlessError(
                asked, f"the collector failed: {done.stderr.strip()[-300:]}", "Is --sudo given?"
            )
        return Evidence(site, parse(json.loads(done.stdout.splitlines()[-1]), asked))
    except SendlessError as error:
        return error
