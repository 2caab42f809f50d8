"""Undo the kit on a host. `sendless remove` runs this, and so can pyinfra itself:

SENDLESS_SITE=site.toml pyinfra inventories/inventory.py deploys/remove.py [--data purge=true]
"""

from functools import partial

from sendless.converge import removal
from sendless.converge.deploy_inputs import Supplies
from sendless.converge.operations import begin_as_found, role, tidy, under_pyinfra
from sendless.site.load import load_site


@role("Removal")
def remove(purge: bool) -> None:
    tidy(removal.services)
    tidy(partial(removal.accounts, purge=purge))


if __name__ == "builtins":  # as it is in a file that pyinfra runs
    with under_pyinfra() as (host, site_file):
        begin_as_found(host, Supplies(load_site(site_file)))
        remove(host.data.get("purge") is True)
