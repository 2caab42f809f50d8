"""Make a host match the site. `sendless apply` runs this, and so can pyinfra itself:

SENDLESS_SITE=site.toml pyinfra inventories/inventory.py deploys/provision.py
"""

from sendless import roles
from sendless.converge.operations import this_host
from sendless.roles.trial import try_what_is_new
from sendless.site.layout import Target


def provision(target: Target) -> None:
    described = roles.describe(target)
    roles.manifest.set_aside_strays(described)
    roles.openclaw.take_over()
    roles.accounts.deploy_accounts(target)
    roles.gog.deploy_gog(target)  # Each build is probed before any credential arrives.
    try_what_is_new(target, described)  # Up to here, nothing that is in service has been replaced.
    roles.manifest.stop_the_retired(described)
    roles.runtime.deploy_runtime(target)
    roles.firewall.deploy_firewall(target)
    roles.secrets.deploy_secrets(target)
    roles.lanes.deploy_lanes(target)
    roles.review.deploy_review(target)
    roles.listener.deploy_listeners(target)
    roles.gate.deploy_gates(target)
    roles.openclaw.deploy_openclaw(target)
    roles.unattended.deploy_unattended(target)
    roles.manifest.retire_the_rest(described)


if __name__ == "builtins":  # as it is in a file that pyinfra runs
    provision(this_host())
