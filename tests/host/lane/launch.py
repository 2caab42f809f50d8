"""Starts a lane as systemd would, with gog pointed at the stand-in for Google.

The first argument is JSON: the listening descriptor, gog's environment, limits and a user. The rest go to the
lane.
"""

import json
import os
import pwd
import sys

from sendless.host.lane import reader  # noqa: F401  (now, since the lane's user may not reach this checkout)
from sendless.host.lane.main import main
from sendless.host.lane.server import Limits

if __name__ == "__main__":
    settings = json.loads(sys.argv[1])
    if settings["listener"] != 3:
        os.dup2(settings["listener"], 3)
        os.close(settings["listener"])
    os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS="1")
    if (user := pwd.getpwnam(settings["user"])).pw_uid != os.geteuid():
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
    sys.exit(main(sys.argv[2:], settings["environment"], Limits(**settings["limits"])))
