"""A repeated `read` with an empty log and a long one, and the idle memory of gate and lanes."""

from statistics import median

from benchmarks.agent import HostAgent
from benchmarks.measure import row
from benchmarks.site import Fleet

MAIL = (
    b"From: a@example.org\r\nSubject: Quote\r\n\r\n" + b"Please send a quote for the parts listed.\r\n" * 50
)
ROWS = 1_000_000
ROUNDS = 300


def read(lab):
    fleet = Fleet(lab, 1, "reading", limits={"calls_per_minute": 100_000})
    fleet.apply()
    message_id = lab.google.deliver(lab.account, MAIL)
    with HostAgent(fleet) as client:

        def measure():
            return median(
                client.call("read", message_id=message_id) and client.milliseconds for _ in range(ROUNDS)
            )

        agent, empty = client.agent, measure()
        client.run("disconnect")
        client.host.exec("systemctl", "stop", agent.gate_service, check=True)
        client.run("fill_log", agent.activity_log, ROWS)
        client.restart()
        long = measure()
        row(f"`read` with {ROWS:,} log rows", f"{long:.1f} ms, {long / empty:.2f}x an empty log")
        lanes = ", ".join(f"{lane.kind} lane {client.megabytes(lane.service):.0f} MB" for lane in agent.lanes)
        row("Idle memory", f"gate {client.megabytes(agent.gate_service):.0f} MB, {lanes}")
