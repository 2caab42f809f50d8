"""`verify`, against the released kit's, and as a host's disk fills with files."""

import json
import sys

from benchmarks.measure import race, row, run
from benchmarks.site import Fleet
from tests import release

FILES, MANY_FILES, ROUNDS = 100_000, 1_000_000, 5

# One in twenty is executable, and all can be read by the agent, so the search has to consider each.
FILL = """
import os, sys
for number in range(int(sys.argv[1]), int(sys.argv[2])):
    folder = f"/srv/many/{number // 10000}/{number // 100 % 100}"
    if number % 100 == 0:
        os.makedirs(folder)
    file = os.open(f"{folder}/{number}.txt", os.O_WRONLY | os.O_CREAT, 0o644 if number % 20 else 0o755)
    os.write(file, b"Nothing to see. " * 40)
    os.close(file)
"""
# It adopts the processes that the collector has not waited for, since only those that are waited for count.
PEAK = """
import contextlib, ctypes, os, resource, subprocess, sys
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
# The released kit writes its own builds, one for each lane, and the site that pins them.
RELEASED_SITE = """
import sys
from collections import namedtuple
from pathlib import Path
from sendless.lab import files
from sendless.lab.gog import write_builds
folder, host = Path(sys.argv[1]), namedtuple("Host", "name")(sys.argv[2])
gog = files.gog_table(folder, write_builds(folder / files.ARTIFACTS).version)
agents = {host: (files.AGENT, files.agent_table(files.MAILBOX, with_openclaw=False))}
print(files.site_text(gog, agents, files.MAILBOX, files.LANES))
"""


def audit(lab):
    """Each kit verifies a host that it provisioned, and both hosts have the same files added."""
    fleet, other = Fleet(lab, 1), lab.add_host()
    (host,), released = fleet.hosts, released_kit(lab, other)
    fleet.apply()
    released("apply")
    contenders = {"today": lambda: fleet.sendless("verify"), "released": lambda: released("verify")}
    for each in (host, other):
        fill(each, 0, FILES)
    race(contenders, 1)  # Python compiles each kit once, and the kernel caches the files.
    times = race(contenders, ROUNDS)
    lab.remove_host(other.name)
    ratio = times["today"] / times["released"]
    result = f"{times['today']:.1f} s, {ratio:.2f} of {release.RELEASE[:7]}'s {times['released']:.1f} s"
    row(f"`verify`, {FILES:,} more files", f"{result}; {peak_memory(fleet):.0f} MB on the host")

    fill(host, FILES, MANY_FILES)
    seconds = race({"today": contenders["today"]}, 1)["today"]
    row(f"`verify`, {MANY_FILES:,} more files", f"{seconds:.1f} s; {peak_memory(fleet):.0f} MB on the host")
    host.reset()


def released_kit(lab, host):
    """A function that runs one of the released kit's commands on `host`."""
    folder = lab.directory / "release"
    folder.mkdir()
    env, site = lab.env | release.unpack(folder), folder / "site.toml"
    site.write_text(run(sys.executable, "-c", RELEASED_SITE, folder, host.name, env=env))
    (folder / lab.ssh_config.name).symlink_to(lab.ssh_config)
    return lambda command: run(sys.executable, "-m", "sendless", command, f"--site={site}", env=env)


def fill(host, first, last):
    host.exec("python3", "-c", FILL, str(first), str(last), check=True, timeout=1200)


def peak_memory(fleet):
    """Of the collector's largest process, in MB."""
    (host,) = fleet.hosts
    host.exec("tee", "/root/collector.py", input=fleet.sendless("verify", "--export"), check=True)
    collector = ("python3", "-I", "/root/collector.py", host.name)
    return json.loads(host.exec("python3", "-c", PEAK, *collector, check=True).stdout)
