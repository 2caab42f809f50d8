"""The command line of `ssh` for a host. The team's own settings apply, and every host key must be known."""

import re
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sendless.errors import BadInput, Unreachable
from sendless.site.model import Site

CONNECT_TIMEOUT = 15
MAX_JUMPS = 6
# An option on the command line wins over every ssh_config.
OPTIONS = (
    "-oStrictHostKeyChecking=yes",
    "-oNoHostAuthenticationForLocalhost=no",
    f"-oConnectTimeout={CONNECT_TIMEOUT}",
    "-oLogLevel=ERROR",
    # These serve a person's own sessions, and would get in a command's way.
    "-oClearAllForwardings=yes",
    "-oForwardX11=no",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
)
_JUMP_HOST = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?\[?(?P<address>.+?)\]?(?::(?P<port>\d+))?")


@dataclass(frozen=True)
class Destination:
    """What is None here comes from ssh_config."""

    address: str
    user: str | None = None
    port: int | None = None
    key: Path | str | None = None
    config: Path | str | None = None

    @classmethod
    def of(cls, site: Site, name: str) -> Self:
        host = site.hosts[name]
        return cls(host.address, host.user, host.port, host.key, site.ssh.config)

    def arguments(self) -> list[str]:
        """What a person would type after `ssh`."""
        flags = {"-F": self.config, "-l": self.user, "-p": self.port, "-i": self.key}
        return [
            *(word for flag, value in flags.items() if value for word in (flag, str(value))),
            self.address,
        ]


def ssh_command(destination: Destination, *, may_ask: bool, shared: str = "none") -> list[str]:
    """It takes further options after its first word, and the remote command at its end.

    `may_ask` lets it prompt for a passphrase or a second factor. `shared` is the socket of a connection to
    use. One that ssh_config names is never used, since its host key may not have been checked.
    """
    options = [*OPTIONS, *([] if may_ask else ["-oBatchMode=yes"])]
    # With a key named, an agent that holds many would use up the server's tries before that one's turn.
    only_key = ["-oIdentitiesOnly=yes"] if destination.key else []
    ssh, *rest = _command(destination, options, (), 0)
    return [ssh, "-oControlMaster=no", "-oControlPersist=no", f"-oControlPath={shared}", *only_key, *rest]


def _command(destination: Destination, options: Sequence[str], via: Sequence[str], jumps: int) -> list[str]:
    """ssh gives no option to a jump host, so ProxyJump is spelled out as the command that it stands for."""
    *flags, address = destination.arguments()
    if not (via := via or _jump_hosts(destination)):
        return ["ssh", *options, *flags, "--", address]
    if jumps == MAX_JUMPS:
        cause = f"Its ProxyJump leads through more than {MAX_JUMPS} hosts."
        raise BadInput(address, cause, "If that is a loop, give the jump host `ProxyJump none`.")
    if not (found := _JUMP_HOST.fullmatch(via[-1])):
        raise BadInput(address, "Its ProxyJump has an empty entry.", "Correct ssh_config.")
    jump = Destination(found["address"], found["user"], int(found["port"] or 0), config=destination.config)
    ssh, *rest = (word.replace("%", "%%") for word in _command(jump, options, via[:-1], jumps + 1))
    proxy = shlex.join([ssh, "-W", "[%h]:%p", *rest])
    return ["ssh", *options, f"-oProxyCommand={proxy}", *flags, "--", address]


def _jump_hosts(destination: Destination) -> list[str]:
    """ssh itself says what its settings come to."""
    *flags, address = destination.arguments()
    try:
        shown = subprocess.run(
            ["ssh", "-GT", *flags, "--", address],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=2 * CONNECT_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        cause = "It did not finish reading its settings."
        raise Unreachable(f"ssh {address}", cause, "Check each `Match exec` in ssh_config.") from None
    except FileNotFoundError:
        raise BadInput("ssh", "There is no such program here.", "Install OpenSSH's client.") from None
    if shown.returncode:
        raise BadInput(f"ssh {address}", f"{' '.join(shown.stderr.split())}.", "Correct ssh_config.")
    settings = dict(line.partition(" ")[::2] for line in shown.stdout.splitlines())
    if not (jumps := settings.get("proxyjump")):
        return []
    tokens = {"%": "%", "h": settings["hostname"], "n": address, "p": settings["port"], "r": settings["user"]}
    return re.sub("%([%hnpr])", lambda token: tokens[token[1]], jumps).split(",")
