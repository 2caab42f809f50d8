"""Stop a run at each of its steps, with no help from the product.

Every program that a step runs on the host is wrapped by one that counts. At the chosen count it kills the
kit's program there, or waits while the controller is killed or interrupted.
"""

import signal
import subprocess
import sys
from itertools import count

from sendless.lab.programs import wait_until

PROGRAMS = "systemctl systemd-creds systemd-run useradd usermod groupadd apt-get"
WRAPPER = r"""#!/bin/sh
[ "$1" = show ] || [ "$2" = --name= ] && exec /usr/libexec/real/${0##*/} "$@"  # These only look.
if [ -e /run/fuse ] && grep -qs json.loads /proc/$PPID/cmdline; then
    read -r left side < /run/fuse
    echo $((left - 1)) $side > /run/fuse
    if [ $left = 0 ]; then
        mv /run/fuse /run/fuse.blown
        [ $side = host ] && kill -KILL $PPID && exit 1
        while [ -e /run/fuse.blown ]; do sleep 0.05; done
    fi
fi
exec /usr/libexec/real/${0##*/} "$@"
"""
INSTALL = f"""
mkdir /usr/libexec/real; cat > /usr/libexec/fuse; chmod 755 /usr/libexec/fuse
for name in {PROGRAMS}; do
    cp $(command -v $name) /usr/libexec/real; ln -sf /usr/libexec/fuse /usr/sbin/$name
done
"""


def install(host):
    host.exec("sh", "-ec", INSTALL, input=WRAPPER, check=True)


def steps(full, sample):
    """For a loop that ends at the first step that a run does not reach."""
    return count() if full else sample


def stopped(host, step, side, *args, meanwhile=None, how=signal.SIGKILL):
    """Run the command, and stop it at that step. Returns what it printed, or None if it has fewer steps."""
    host.exec("tee", "/run/fuse", input=f"{step} {side}\n", check=True)
    # A shell starts its background jobs with Ctrl-C ignored, and their children inherit that.
    command = ["env", "--default-signal=INT", sys.executable, "-m", "sendless", *args, "--site", host.site]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def blown():
        return host.exec("test", "-e", "/run/fuse.blown").returncode == 0

    with subprocess.Popen(command, env=host.lab.env, text=True, **pipes) as run:
        assert wait_until(lambda: run.poll() is not None or blown(), 300, pause=0.2)
        reached = blown()
        if reached and meanwhile:
            meanwhile()
            host.exec("rm", "/run/fuse.blown", check=True)
        elif reached and side == "controller":
            run.send_signal(how)
        try:
            output = run.communicate(timeout=120)
        finally:
            run.kill()
    host.exec("rm", "-f", "/run/fuse", "/run/fuse.blown", check=True)
    assert reached or run.returncode == 0, output
    return subprocess.CompletedProcess(command, run.returncode, *output) if reached else None
