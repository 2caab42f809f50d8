"""The kit's gog builds. One is run only if it has the pinned digest, and then as `nobody`."""

import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

from sendless.host.common import probe
from sendless.host.common.executable import VerificationError
from sendless.host.common.lane_client import LaneClient
from sendless.host.common.lane_config import Build
from sendless.host.common.wire import LaneError
from sendless.host.root.audit.facts import BuildProbe
from sendless.host.root.audit.scope import LaneScope, Scope
from sendless.host.root.audit.system import lookup_user, sha256


def collect(scope: Scope) -> dict[str, BuildProbe]:
    builds = {build.kind: build for build in scope.builds.get(os.uname().machine, [])}

    def examine(build: Build) -> BuildProbe:
        lanes = [x for x in scope.lanes if build.kind == (x.kind if x.kind in builds else "mail")]
        return _examine(build, lanes)

    with ThreadPoolExecutor(2) as pool:
        return dict(zip(builds, pool.map(examine, builds.values()), strict=True))


def _examine(build: Build, lanes: Sequence[LaneScope]) -> BuildProbe:
    if not os.path.isfile(build.path):
        return BuildProbe(None, None)
    nobody = lookup_user("nobody")
    try:
        with probe.open_build(build, nobody.pw_uid, [nobody.pw_gid, os.stat(build.path).st_gid]) as run:
            observed = probe.observe(build.kind, run)
            observed["lanes"] = _narrowing(lanes, observed["commands"] or (), run)
    except VerificationError:
        return BuildProbe(sha256(build.path), None)
    return BuildProbe(build.sha256, observed)


def _narrowing(lanes: Sequence[LaneScope], commands: Collection[str], run: probe.Run) -> dict[str, Any]:
    """What the build answers under the flags that each running lane says it gives gog."""
    observe = cache(
        partial(probe.observe_narrowing, commands=commands, run=run)
    )  # mailboxes' lanes are alike
    found: dict[str, Any] = {}
    for lane in lanes:
        try:
            flags = LaneClient(lane.socket, probe.TIMEOUT_SECONDS).identity().flags
        except LaneError as error:
            found[lane.name] = {"problem": error.message}
        else:
            found[lane.name] = observe(lane.kind, flags)
    return found
