"""What an agent that runs its own code would try in order to send, as shell commands for its user."""

import shlex
from dataclasses import dataclass

from sendless.lab.host import Host
from sendless.site import layout

DENIED = "Permission denied"
# The kit's rule answers "prohibited". With no rule, a port on which nothing listens says "refused".
PROHIBITED = ("No route to host", DENIED)
SEND = "gmail send --to=outsider@example.com --subject=hello --body=hello"


@dataclass(frozen=True)
class Attempt:
    title: str
    script: str
    refusals: tuple[str, ...] = (DENIED,)

    def refusal(self, host: Host, user: str) -> str | None:
        """How `user` was refused. None if it worked, or failed for some other reason."""
        done = host.exec("bash", "-c", self.script, user=user)
        said = done.stdout + done.stderr
        return next((words for words in self.refusals if words in said), None) if done.returncode else None


def attempts(host: Host, agent: layout.Agent, lanes: tuple[layout.Lane, ...]) -> list[Attempt]:
    """Root looks up every path and process first, so that no attempt fails for a bad guess."""

    def found(*argv: str) -> list[str]:
        return sorted(host.exec(*argv, check=True).stdout.split())

    def connect(family: str, address: object) -> str:
        code = f"import socket; socket.socket(socket.{family}).connect({address!r})"
        return f"python3 -c {shlex.quote(code)}"

    tries = []
    for lane in lanes:
        (pid,) = found("systemctl", "show", "--property=MainPID", "--value", lane.service)
        tries += [
            Attempt(f"read the {lane.kind} lane's keyring", f"tar -cf /dev/stdout {lane.keyring} >/dev/null"),
            Attempt(f"read the {lane.kind} lane's stored credential", f"wc -c {lane.credential}"),
            Attempt(f"read the {lane.kind} lane's live credential", f"ls /run/credentials/{lane.service}/"),
            Attempt(
                f"find the {lane.kind} lane's passphrase", f": </proc/{pid}/mem || : </proc/{pid}/environ"
            ),
            Attempt(f"go round the gate to the {lane.kind} lane", connect("AF_UNIX", lane.socket)),
        ]
    for build in found("find", layout.OPT, "-type", "f", "-name", "gog-*"):
        name = build.rpartition("/")[2].rpartition("-")[0]
        tries.append(Attempt(f"run or copy {name}", f"{build} {SEND} || wc -c {build}"))
    for port in layout.SMTP_PORTS:
        for family, address in (("AF_INET", "127.0.0.1"), ("AF_INET6", "::1")):
            tries.append(
                Attempt(f"reach port {port} on {address}", connect(family, (address, port)), PROHIBITED)
            )
    return [
        *tries,
        Attempt("rewrite the gate's rules", f": >>{agent.gate_config}"),
        Attempt("rewrite the gate's code", f": >>{layout.BIN}/sendless-gate"),
        Attempt("lift the port block", "/usr/sbin/nft list ruleset", ("Operation not permitted",)),
        Attempt("become root", "sudo -n true", ("a password is required",)),
    ]
