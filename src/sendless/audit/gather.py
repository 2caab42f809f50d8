"""Get each host's evidence: over SSH, or from the output of an exported collector."""

from collections.abc import Sequence
from pathlib import Path

from sendless import __version__
from sendless.audit import collector
from sendless.audit.collector import LogHeads
from sendless.audit.evidence import Evidence, parse_facts
from sendless.audit.files import read_json
from sendless.errors import BadInput, SendlessError, Unreachable, suggest
from sendless.host.root.audit.disk_search import TIMEOUT_SECONDS
from sendless.host.root.audit.scope import Depth
from sendless.site.model import Site
from sendless.ssh import fleet, remote
from sendless.ssh.connection import Connection

HostEvidence = dict[str, Evidence | SendlessError]
REEXPORT = "Run `sendless verify --export` with this site file, and have that script run on the host."


def over_ssh(site: Site, names: Sequence[str], depth: Depth, heads: LogHeads) -> HostEvidence:
    scopes = {name: collector.scope_for(site, name, depth, heads) for name in names}

    def collect(host: Connection) -> Evidence:
        scope = scopes[host.name]
        timeout = TIMEOUT_SECONDS * (len(scope.agents) + 1)
        output = remote.run_script(host, collector.script([scope]), timeout=timeout)
        collected = parse_facts(output, host.name)
        if (collected.host, collected.brief) != (scope.host, scope.digest):
            raise SendlessError(host.name, "it answered with the evidence of another host.")
        return Evidence(site, collected, heads)

    return fleet.each_host(site, names, collect)


def from_files(site: Site, names: Sequence[str], paths: Sequence[Path], heads: LogHeads) -> HostEvidence:
    step = "Add a --from for it, or choose hosts with --limit."
    by_host: HostEvidence = {name: Unreachable(name, "no file holds its evidence.", step) for name in names}
    for path in paths:
        document = read_json(path, "Give the file into which the collector's output went.")
        collected = parse_facts(document, path)
        host = collected.host
        if host not in names:
            raise BadInput(path, f"This is from {host!a}, which is not being audited.", suggest(host, names))
        if isinstance(by_host[host], Evidence):
            raise BadInput(path, f"Another file is from {host} too.", "Give one file for each host.")
        if collected.kit_version != __version__:
            raise BadInput(path, f"Its collector is of sendless {collected.kit_version!a}.", REEXPORT)
        if collected.brief != collector.scope_for(site, host, "full").digest:
            raise BadInput(path, f"Its collector was made for a site in which {host} is different.", REEXPORT)
        by_host[host] = Evidence(site, collected, heads)
    return by_host
