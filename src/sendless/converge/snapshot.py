"""Ask a host for its snapshot, the one fact that a run reads."""

from collections.abc import Sequence

from sendless.converge import preflight, root_guard
from sendless.host.root.apply import rotation_log
from sendless.host.root.apply.facts import Snapshot
from sendless.host.root.apply.snapshot import ExtraCall, SnapshotRequest, take_snapshot
from sendless.host.root.apply.system import DATA
from sendless.site import layout, openclaw_pins
from sendless.site.layout import Agent
from sendless.ssh import bundle, remote
from sendless.ssh.connection import Connection

# Of these the kit owns the folders down to this depth, and not what is in them.
FOLDERS = {layout.LANE_HOMES: 2, f"{DATA}*": 2, layout.RUN: 2, str(rotation_log.FOLDER): 0}


def fetch_snapshot(
    host: Connection, agents: Sequence[Agent], installing: bool, **extra_calls: bundle.Call
) -> Snapshot:
    """For an install, it also looks for routes to root."""
    if installing:
        extra_calls[root_guard.CALL] = root_guard.call(agents)
    folders = [folder + "/*" * level for folder, depth in FOLDERS.items() for level in range(depth + 1)]
    request = SnapshotRequest(
        agent_users=[agent.user for agent in agents],
        gateway_ports={x.user: x.settings.openclaw.port for x in agents if x.settings.openclaw},
        programs=preflight.required_programs(agents),
        trees=list(layout.TREES),
        opaque=[layout.VENDOR, openclaw_pins.FOLDERS],
        globs=[f"{openclaw_pins.FOLDERS}/*", *folders, *layout.UNIT_GLOBS, layout.APT_HOOK],
        unit_glob=layout.UNIT_GLOBS[0],
        manifest=layout.MANIFEST,
        wheels=layout.WHEELS,
        vendor=layout.VENDOR,
        extra_calls={name: ExtraCall(f.__module__, f.__name__, x) for name, (f, x) in extra_calls.items()},
    )
    return remote.call(host, take_snapshot, request, modules=[x.module for x in request.extra_calls.values()])
