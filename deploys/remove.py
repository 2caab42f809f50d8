"""Undo the kit on a host. `sendless remove` runs this, and so can pyinfra itself:

SENDLESS_SITE=site.toml pyinfra inventories/inventory.py deploys/remove.py [--data purge=true]
"""

from sendless.converge.change import Stage
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.operations import queue, under_pyinfra
from sendless.converge.run import Run, start_run
from sendless.roles.removal import remove_accounts, remove_services
from sendless.site.load import load_site
from sendless.ssh.connector import connection_of


def plan(run: Run, purge: bool) -> list[Stage]:
    return [Stage("Removal", [*remove_services(run.snapshot), *remove_accounts(run.snapshot, purge)])]


if __name__ == "builtins":  # as it is in a file that pyinfra runs
    with under_pyinfra() as (host, site_file):
        run = start_run(connection_of(host), DeployInputs(load_site(site_file)))
        queue(run, plan(run, host.data.get("purge") is True))
