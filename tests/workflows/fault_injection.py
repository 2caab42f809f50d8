"""Interrupts a command at a chosen step, with no test hook in the product.

A wrapper around each program that steps run on the host counts down in /run/fault. At zero it either kills
the kit's process on the host, or blocks while the test signals the controller.
"""

import signal
import subprocess
import sys
from itertools import count

from sendless.lab.processes import wait_until

WRAPPED_PROGRAMS = "systemctl systemd-creds systemd-run useradd usermod groupadd apt-get"
WRAPPER = r"""#!/bin/sh
[ "$1" = show ] || [ "$2" = --name= ] && exec /usr/libexec/real/${0##*/} "$@"  # Read-only calls.
if [ -e /run/fault ] && grep -qs json.loads /proc/$PPID/cmdline; then
    read -r remaining side < /run/fault
    echo $((remaining - 1)) $side > /run/fault
    if [ $remaining = 0 ]; then
        mv /run/fault /run/fault.reached
        [ $side = host ] && kill -KILL $PPID && exit 1
        while [ -e /run/fault.reached ]; do sleep 0.05; done
    fi
fi
exec /usr/libexec/real/${0##*/} "$@"
"""
INSTALL = f"""
mkdir /usr/libexec/real; cat > /usr/libexec/fault; chmod 755 /usr/libexec/fault
for name in {WRAPPED_PROGRAMS} "$@"; do
    cp $(command -v $name) /usr/libexec/real; ln -sf /usr/libexec/fault /usr/sbin/$name
done
"""


def install(host, *further_programs):
    host.exec("sh", "-ec", INSTALL, "sh", *further_programs, input=WRAPPER, check=True)


def steps(full, sample):
    """Every step number under --full, so the caller must stop at the first that a run does not reach."""
    return count() if full else sample


def run_interrupted(host, step, side, *args, meanwhile=None, signal_number=signal.SIGKILL):
    """Runs `sendless *args` and interrupts it at that step. Returns None if it has fewer steps.

    With `meanwhile`, the run is paused at the step while that is called, and then continues.
    """
    host.exec("tee", "/run/fault", input=f"{step} {side}\n", check=True)
    # A shell starts its background jobs with Ctrl-C ignored, and their children inherit that.
    command = ["env", "--default-signal=INT", sys.executable, "-m", "sendless", *args, "--site", host.site]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def step_reached():
        return host.exec("test", "-e", "/run/fault.reached").returncode == 0

    with subprocess.Popen(command, env=host.lab.env, text=True, **pipes) as run:
        assert wait_until(lambda: run.poll() is not None or step_reached(), 300, pause=0.2)
        reached = step_reached()
        if reached and meanwhile:
            meanwhile()
            host.exec("rm", "/run/fault.reached", check=True)
        elif reached and side == "controller":
            run.send_signal(signal_number)
        try:
            output = run.communicate(timeout=120)
        finally:
            run.kill()
    host.exec("rm", "-f", "/run/fault", "/run/fault.reached", check=True)
    assert reached or run.returncode == 0, output
    return subprocess.CompletedProcess(command, run.returncode, *output) if reached else None
