"""Keep a closed agent's user from the daemons that would resolve a name or fetch a URL for it.

A gateway's unit hides all of /run. These ACLs hold for the user's processes outside that unit as well.
"""

import os
import pwd
import subprocess
from collections.abc import Iterable, Iterator

from sendless.host.root import acl

# A folder outlasts the sockets in it, so a daemon's restart opens no gap.
PATHS = (
    "/run/dbus",
    "/run/systemd/resolve",
    "/run/nscd",
    "/run/nslcd",
    "/run/avahi-daemon",
    "/run/cups",
    "/run/samba",
    "/run/tailscale",
    "/run/tor",
    "/run/rpcbind.sock",
    "/run/snapd.socket",
    "/run/snapd-snap.socket",
    "/run/lxd-installer.socket",
)


def set_access(users: Iterable[str], *, closed: bool) -> Iterator[str]:
    """Yields each path that could not be changed."""
    for user in users:
        for path in filter(os.path.exists, PATHS):
            try:
                uid = pwd.getpwnam(user).pw_uid
                if acl.denies(uid, path) != closed:
                    change = ("--modify", f"u:{uid}:---") if closed else ("--remove", f"u:{uid}")
                    subprocess.run(["setfacl", *change, path], capture_output=True, check=True)
            except (KeyError, OSError, subprocess.CalledProcessError):
                yield path
