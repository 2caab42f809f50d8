"""What relay, gate and lane add to a `read`, with an empty log and a long one, and their idle memory."""

import json
from pathlib import Path

from benchmarks.measure import row
from benchmarks.site import Fleet
from sendless.site import layout
from sendless.site.load import load_site

ON_HOST = Path(__file__).with_name("reading_on_host.py").read_text()
MAIL = (
    b"From: a@example.org\r\nSubject: Quote\r\n\r\n" + b"Please send a quote for the parts listed.\r\n" * 50
)
ROWS = 1_000_000


def read(lab):
    fleet = Fleet(lab, 1, "reading", limits={"calls_per_minute": 100_000})
    fleet.apply()
    (host,), message_id = fleet.hosts, lab.google.deliver(lab.account, MAIL)
    (agent,) = layout.agents_on(load_site(fleet.site), host.name)
    lane = agent.lanes[0]

    def on_host(*args):
        return json.loads(
            host.exec("python3", "-I", "-", *args, input=ON_HOST, check=True, timeout=900).stdout
        )

    def measure():
        return on_host("time", agent.user, lane.config, lane.credential, message_id)

    def megabytes(unit):
        pid = host.exec("systemctl", "show", "-P", "MainPID", unit).stdout.strip()
        return int(host.exec("ps", "-o", "rss=", pid).stdout) / 1024

    empty = measure()
    row(
        "`read` through relay, gate and lane",
        f"{empty['read']:.1f} ms, {empty['over']:.1f} ms over its gog call",
    )
    host.exec("systemctl", "stop", agent.gate_service, check=True)
    on_host("fill", agent.activity_log, str(ROWS))
    long = measure()
    ratio = (long["read"] / long["gog"]) / (empty["read"] / empty["gog"])
    row(f"The same with {ROWS:,} log rows", f"{long['over']:.1f} ms over, {ratio:.2f}x an empty log")
    row("Idle memory", f"gate {megabytes(agent.gate_service):.0f} MB, lane {megabytes(lane.service):.0f} MB")
    host.reset()
