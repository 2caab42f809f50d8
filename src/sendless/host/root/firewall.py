"""Hold the kit's nftables table, and keep closed agents from the host's daemons.

A table with the `owner` flag belongs to the process that made it. `nft flush ruleset`, which
nftables.service runs on every start, reload and stop, skips it, so the ports are never open.
"""

import argparse
import ctypes
import signal
import sys

from sendless.host.common.systemd import notify
from sendless.host.root import host_daemons

TABLE = "table inet sendless"
OWNED, ORDINARY = "{ flags owner; }", ""
POLL_SECONDS = 1  # for a daemon that starts later


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="sendless-firewall")
    parser.add_argument("rules")
    for network in ("--closed", "--open"):
        parser.add_argument(network, action="append", default=[], metavar="USER")
    options = parser.parse_args(argv)
    rules, failed = options.rules, set[str]()
    nft = ctypes.CDLL("libnftables.so.1")
    nft.nft_ctx_new.restype = ctypes.c_void_p
    context = ctypes.c_void_p(nft.nft_ctx_new(0))

    def replace_table(old: str, new: str) -> None:
        # Adding first lets the delete succeed where there is no table. It must name the present flags.
        transaction = f'add {TABLE} {old}\ndelete {TABLE}\nadd {TABLE} {new}\ninclude "{rules}"\n'
        if nft.nft_run_cmd_from_buffer(context, transaction.encode()):
            sys.exit(f"{rules}: nftables refused these rules.")

    def set_access(users: list[str], *, closed: bool) -> None:
        """A failure is left for the audit to report, because an exit would take the table away."""
        for path in set(host_daemons.set_access(users, closed=closed)) - failed:
            failed.add(path)
            print(f"{path}: its ACL could not be set", file=sys.stderr)

    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    replace_table(ORDINARY, OWNED)
    set_access(options.open, closed=False)
    set_access(options.closed, closed=True)
    notify()
    while not signal.sigtimedwait({signal.SIGTERM}, POLL_SECONDS):
        set_access(options.closed, closed=True)
    # An owned table ends with its process. An ordinary one keeps the ports shut across a restart.
    replace_table(OWNED, ORDINARY)
    return 0
