"""The manifest: the list of paths by which the next apply tells what it made from what somebody else did."""

import json
from collections.abc import Iterable

from sendless import __version__
from sendless.converge.resources import File, Resource, paths
from sendless.host.root.apply.snapshot import MANIFEST_FORMAT
from sendless.site import layout


def manifest_file(resources: Iterable[Resource]) -> File:
    listed = sorted(paths(resources) | {layout.MANIFEST})
    manifest = {"format": MANIFEST_FORMAT, "version": __version__, "paths": listed}
    return File(path=layout.MANIFEST, content=json.dumps(manifest, indent=2) + "\n")
