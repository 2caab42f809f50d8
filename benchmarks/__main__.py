"""Run the benchmarks in a lab of their own, and print the rows that docs/benchmarks.md holds."""

import os
import tempfile
from pathlib import Path

import click

from benchmarks import auditing, crowd, egress, evidence, large, page, provisioning, quota, reading, starting
from sendless.lab.api import Lab

# In the order of the hosts that they need, since idle hosts stay up.
BENCHMARKS = {
    "start": starting.start,
    "unchanged": provisioning.unchanged,
    "latency": provisioning.latency,
    "read": reading.read,
    "units": quota.units,
    "triage": quota.triage,
    "speed": quota.speed,
    "memory": quota.memory,
    "crowd": crowd.crowd,
    "large": large.large,
    "egress": egress.egress,
    "audit": auditing.audit,
    "evidence": evidence.evidence,
    "page": page.page,
    "first": provisioning.first,
    "twenty": provisioning.twenty,
    "fifty": provisioning.fifty,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
def main(names):
    """Run the named benchmarks, or all of them."""
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="sendless-bench-", dir="/var/tmp") as directory:
        lab = Lab.up(Path(directory), hosts=0)
        try:
            os.environ.update(lab.env)
            print(f"{os.cpu_count()} cores, {lab.gog}\n")
            for name, benchmark in BENCHMARKS.items():
                if name in names or not names:
                    print(f"{name}:", flush=True)
                    benchmark(lab)
        finally:
            lab.down()


main()
