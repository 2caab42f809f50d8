"""What should exist on a host. A role yields resources, and the services are declared in `services`.

The audit reads the same descriptions, so they depend on nothing but the site and the host's platform.
"""

from sendless.converge.resources import Resource, merge
from sendless.roles import (
    accounts,
    firewall,
    gate,
    gog,
    lanes,
    listener,
    manifest,
    openclaw,
    review,
    runtime,
    secrets,
    unattended,
)
from sendless.site.layout import Target

# These replace nothing that is in service.
PREPARING = (accounts.deploy_accounts, gog.deploy_gog)
INSTALLING = (
    runtime.deploy_runtime,
    firewall.deploy_firewall,
    secrets.deploy_secrets,
    lanes.deploy_lanes,
    review.deploy_review,
    listener.deploy_listeners,
    gate.deploy_gates,
    openclaw.deploy_openclaw,
    unattended.deploy_unattended,
)


def describe(target: Target) -> list[Resource]:
    """Everything that belongs on the host."""
    resources = merge(resource for role in (*PREPARING, *INSTALLING) for resource in role.describe(target))
    return [*resources, manifest.manifest_file(resources)]
