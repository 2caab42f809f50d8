"""Keep the kit's places to what the roles describe, and record what that is."""

import json
from collections.abc import Sequence
from functools import partial

from sendless import __version__
from sendless.converge import leftovers
from sendless.converge.operations import ensure, role, tidy
from sendless.converge.resources import File, Node, Resource
from sendless.host.root.apply.snapshot import MANIFEST_FORMAT
from sendless.site import layout


@role("Strays")
def set_aside_strays(described: Sequence[Resource]) -> None:
    tidy(partial(leftovers.strays, described))


@role("Retired units")
def stop_the_retired(described: Sequence[Resource]) -> None:
    tidy(partial(leftovers.retired_units, described))


@role("Manifest")
def retire_the_rest(described: Sequence[Resource]) -> None:
    """Last of all, so that the old build serves until its successor does."""
    tidy(partial(leftovers.retired, described))
    ensure([describe(described)])


def describe(resources: Sequence[Resource]) -> File:
    """The list of paths is how the next apply tells what it made from what somebody else did."""
    paths = {resource.path for resource in resources if isinstance(resource, Node)} | {layout.MANIFEST}
    manifest = {"format": MANIFEST_FORMAT, "version": __version__, "paths": sorted(paths)}
    return File(path=layout.MANIFEST, content=json.dumps(manifest, indent=2) + "\n")
