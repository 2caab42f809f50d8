"""`evidence`, as an agent's log grows to a million entries."""

import json
import shutil
import time
from pathlib import Path

from benchmarks.auditing import PEAK
from benchmarks.measure import row, weigh
from benchmarks.site import Fleet
from sendless.host.root.history.activity import ActivityRequest, read_activity
from sendless.site import layout
from sendless.site.load import load_site
from sendless.ssh import bundle

SIZES = (100_000, 1_000_000)
MIXES = {"mixed": "a tenth of them listed", "drafts": "all drafts"}
FILL = Path(__file__).with_name("evidence_on_host.py")

# Months of entries arrive in minutes here, and journald must keep them all.
KEEP_ALL = """
mkdir -p /etc/systemd/journald.conf.d && cd /etc/systemd/journald.conf.d
printf '[Journal]\\nStorage=persistent\\nRateLimitIntervalSec=0\\nSystemMaxUse=8G\\n' > all.conf
systemctl restart systemd-journald && journalctl --flush
"""


def evidence(lab):
    fleet, pack = Fleet(lab, 1), lab.directory / "pack"
    (host,) = fleet.hosts
    (agent,) = layout.agents_on(load_site(fleet.site), host.name)
    reader = bundle.script(read_activity, ActivityRequest(agent.gate_user, agent.activity_log, "", "9", None))
    for mix, words in MIXES.items():
        host.exec("sh", "-ec", KEEP_ALL, check=True)
        fleet.apply()
        host.exec("tee", "/root/fill.py", input=FILL.read_text(), check=True)
        host.exec("tee", "/root/reader.py", input=reader, check=True)
        for entries in SIZES:
            fill = (agent.gate_service, agent.gate_user, agent.activity_log, mix, str(entries))
            host.exec("python3", "-IB", "/root/fill.py", *fill, check=True, timeout=3600)
            host.exec("journalctl", "--sync", check=True, timeout=600)

            started = time.perf_counter()
            printed, controller = fleet.sendless("evidence", "--json", f"--out={pack}", by=weigh)
            seconds = time.perf_counter() - started
            assert json.loads(printed)["hosts"][host.name]["logs"][agent.name]["entries"] == entries
            size = sum(path.stat().st_size for path in pack.iterdir()) / 1e6
            shutil.rmtree(pack)
            peak = host.exec(
                "python3", "-c", PEAK, "python3", "-I", "/root/reader.py", check=True, timeout=600
            )
            memory = f"controller {controller:.0f} MB, host {float(peak.stdout):.0f} MB"
            row(
                f"`evidence`, {entries:,} entries, {words}",
                f"{seconds:.1f} s; {memory}; {size:.0f} MB written",
            )
        host.reset()
