"""`apply`: against Ansible, over a long link, and on a growing fleet."""

import json
from collections import Counter

from benchmarks.delay import delayed
from benchmarks.downloads import builds_by_url
from benchmarks.measure import race, row, weigh
from benchmarks.peer import Ansible
from benchmarks.site import Fleet


def first(lab, counts=(1, 5)):
    for count in counts:
        fleet = Fleet(lab, count)
        contenders = {"sendless": fleet.apply, "Mitogen": Ansible(fleet).mitogen}
        times = race(contenders, 2, before=fleet.reset, after=fleet.check_converged)
        _compared(f"First `apply`, {_hosts(count)}", times)


def unchanged(lab, count=1):
    fleet = Fleet(lab, count)
    fleet.apply()
    peer = Ansible(fleet)
    peer.settle()
    contenders = {"sendless": fleet.apply, "Mitogen": peer.mitogen}
    times = race(contenders | {"plain Ansible": peer.plain}, 3) if count == 1 else race(contenders, 2)
    fleet.check_converged()
    _compared(f"No-change `apply`, {_hosts(count)}", times)


def twenty(lab):
    unchanged(lab, 20)


def latency(lab):
    near, far = Fleet(lab, 1), Fleet(lab, 1, "far")
    near.apply()
    (host,) = far.hosts
    port = delayed(host.port, 0.05)
    known = (host.directory / "known_hosts").read_text().replace(f":{host.port} ", f":{port} ")
    (lab.directory / "far_hosts").write_text(known)
    config = f"Host *\n  Port {port}\n  UserKnownHostsFile {lab.directory}/far_hosts\n"
    (lab.directory / "far_config").write_text(config + lab.ssh_config.read_text())
    far.site.write_text(far.site.read_text().replace('"ssh_config"', '"far_config"'))
    times = race({"near": near.apply, "far": far.apply}, 5)
    slower = times["far"] - times["near"]
    row("No-change `apply`, 50 ms more round trip", f"{times['far']:.2f} s, {slower:.2f} s slower")


def fifty(lab):
    five, fleet = Fleet(lab, 5), Fleet(lab, 50)
    with builds_by_url(fleet) as downloads:
        _, first_memory = fleet.sendless("apply", by=weigh)
        times = race({"5": five.apply, "50": fleet.apply}, 2)
        log = lab.directory / "vault-audit.log"
        lab.vault.client.sys.enable_audit_device("file", options={"file_path": str(log)})
        _, memory = fleet.sendless("apply", by=weigh)
    requests = [
        entry for entry in map(json.loads, log.read_text().splitlines()) if entry["type"] == "request"
    ]
    reads = Counter(entry["request"]["path"] for entry in requests if "/data/" in entry["request"]["path"])
    row(
        "No-change `apply`, 50 hosts against 5",
        f"{times['50']:.1f} s against {times['5']:.1f} s ({times['50'] / times['5']:.1f}x); controller "
        f"{memory:.0f} MB ({first_memory:.0f} MB when provisioning); {len(reads)} secrets in "
        f"{reads.total()} reads; builds: {len(downloads)}, downloads: {downloads.total()}",
    )


def _compared(work, times):
    ours = times.pop("sendless")
    peers = "; ".join(f"{name} {seconds:.1f} s ({seconds / ours:.1f}x)" for name, seconds in times.items())
    row(work, f"{ours:.2f} s; {peers}")


def _hosts(count):
    return "1 host" if count == 1 else f"{count} hosts"
