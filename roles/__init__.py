"""One role for each concern. A role's `describe` says what should exist; its deploy makes that so.

The audit reads the same descriptions, so they depend on nothing but the site and the host's platform.
"""

from sendless.converge.resources import Resource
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

__all__ = [
    "accounts",
    "describe",
    "firewall",
    "gate",
    "gog",
    "lanes",
    "listener",
    "manifest",
    "openclaw",
    "review",
    "runtime",
    "secrets",
    "unattended",
]


def describe(target: Target) -> list[Resource]:
    """Everything that belongs on the host."""
    roles = (accounts, runtime, firewall, gog, secrets, lanes, review, listener, gate, openclaw, unattended)
    resources = [resource for role in roles for resource in role.describe(target)]
    return [*resources, manifest.describe(resources)]
