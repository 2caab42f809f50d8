"""The kit's gog builds. One is run only if it has the pinned digest, and then as `nobody`."""

import os
from concurrent.futures import ThreadPoolExecutor

from sendless.host.common import probe
from sendless.host.common.lane_config import Build
from sendless.host.root.audit.facts import BuildProbe
from sendless.host.root.audit.scope import Scope
from sendless.host.root.audit.system import lookup_user, sha256


def collect(scope: Scope) -> dict[str, BuildProbe]:
    builds = scope.builds.get(os.uname().machine, [])
    with ThreadPoolExecutor(2) as pool:
        return dict(zip((build.kind for build in builds), pool.map(_examine, builds), strict=True))


def _examine(build: Build) -> BuildProbe:
    digest = sha256(build.path) if os.path.isfile(build.path) else None
    if digest != build.sha256:
        return BuildProbe(digest, None)
    nobody = lookup_user("nobody")
    with probe.open_build(build, nobody.pw_uid, [nobody.pw_gid, os.stat(build.path).st_gid]) as run:
        return BuildProbe(digest, probe.observe(build.kind, run))
