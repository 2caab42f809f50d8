"""One renderer for the host. It parses for the gates, the send lanes and the approvers, and holds nothing."""

from collections.abc import Iterator

from sendless.converge.resources import User
from sendless.host.root.apply.readiness import RENDERER_SCHEME
from sendless.roles.service import Program, Service, SocketUnit, service
from sendless.site import layout
from sendless.site.layout import Target


@service(role="lanes")
def renderer(target: Target) -> Iterator[Service]:
    socket = SocketUnit(
        unit="sendless-renderer.socket",
        address=layout.RENDERER_SOCKET,
        group=layout.RENDERER_GROUP,
        logins=tuple(sorted({login for agent in target.agents for login in agent.approvers})),
    )
    yield Service(
        unit=layout.RENDERER_UNIT,
        description="sendless renderer",
        user=User(layout.RENDERER_USER, "/nonexistent"),
        program=Program("renderer", "sendless.host.renderer.main", uses_wheels=True),
        sockets=(socket,),
        ready_url=f"{RENDERER_SCHEME}{socket.address}",
        settings={
            "Restart": "always",
            "RestartSec": 2,
            "MemoryMax": "2G",
            "OOMPolicy": "continue",  # The kernel ends one worker, and the other calls go on.
            "TasksMax": 128,
            "PrivateNetwork": "yes",
            "IPAddressDeny": "any",
            "RestrictAddressFamilies": "none",  # so it cannot tell systemd that it is ready, either
            "InaccessiblePaths": [
                # The whole of /var and /run, since a folder that is made after the start could not be hidden.
                f"{layout.ETC} /var /tmp -/dev/shm -/dev/mqueue -/dev/hugepages",
                "/sys/fs/cgroup",  # where a newer systemd lets a service write to memory.pressure
            ],
            "TemporaryFileSystem": "/run:ro",
        },
    )
