"""Get each host's evidence: over SSH, or from what the exported collector printed."""

from collections.abc import Sequence
from pathlib import Path

from pyinfra.api.host import Host

from sendless import __version__
from sendless.audit import briefing
from sendless.audit.evidence import Evidence, parse
from sendless.audit.files import read_json
from sendless.errors import BadInput, SendlessError, Unreachable, suggest
from sendless.host.root.audit.brief import Depth
from sendless.host.root.audit.reach import SECONDS
from sendless.site.model import Site
from sendless.ssh import fleet, remote

Gathered = dict[str, Evidence | SendlessError]
AGAIN = "Run `sendless verify --export` with this site file, and have that script run on the host."


def over_ssh(site: Site, names: Sequence[str], depth: Depth, heads: briefing.Heads) -> Gathered:
    briefs = {name: briefing.brief_for(site, name, depth, heads) for name in names}

    def collect(host: Host) -> Evidence:
        brief = briefs[host.name]
        printed = remote.run_script(host, briefing.script([brief]), timeout=SECONDS * (len(brief.agents) + 1))
        collected = parse(printed, host.name)
        if (collected.host, collected.brief) != (brief.host, brief.digest):
            raise SendlessError(host.name, "it answered with the evidence of another host.")
        return Evidence(site, collected, heads)

    return fleet.each_host(site, names, collect)


def from_files(site: Site, names: Sequence[str], paths: Sequence[Path], heads: briefing.Heads) -> Gathered:
    found: Gathered = {}
    for path in paths:
        collected = parse(read_json(path, "Give the file into which the collector's output went."), path)
        host = collected.host
        if host not in names:
            raise BadInput(path, f"This is from {host!a}, which is not being audited.", suggest(host, names))
        if host in found:
            raise BadInput(path, f"Another file is from {host} too.", "Give one file for each host.")
        if collected.kit_version != __version__:
            raise BadInput(path, f"Its collector is of sendless {collected.kit_version!a}.", AGAIN)
        if collected.brief != briefing.brief_for(site, host, "full").digest:
            raise BadInput(path, f"Its collector was made for a site in which {host} is different.", AGAIN)
        found[host] = Evidence(site, collected, heads)
    step = "Add a --from for it, or choose hosts with --limit."
    return {name: found.get(name) or Unreachable(name, "no file holds its evidence.", step) for name in names}
