"""Hold the kit's nftables table.

A table with the `owner` flag belongs to the process that made it. `nft flush ruleset`, which
nftables.service runs on every start, reload and stop, skips it, so the ports are never open.
"""

import ctypes
import signal
import sys

from sendless.host.common.systemd import notify

TABLE = "table inet sendless"
OWNED, ORDINARY = "{ flags owner; }", ""


def main(argv: list[str]) -> int:
    (rules,) = argv
    nft = ctypes.CDLL("libnftables.so.1")
    nft.nft_ctx_new.restype = ctypes.c_void_p
    context = ctypes.c_void_p(nft.nft_ctx_new(0))

    def replace_table(old: str, new: str) -> None:
        # Adding first lets the delete succeed where there is no table. It must name the present flags.
        transaction = f'add {TABLE} {old}\ndelete {TABLE}\nadd {TABLE} {new}\ninclude "{rules}"\n'
        if nft.nft_run_cmd_from_buffer(context, transaction.encode()):
            sys.exit(f"{rules}: nftables refused these rules.")

    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    replace_table(ORDINARY, OWNED)
    notify()
    signal.sigwait({signal.SIGTERM})
    # An owned table ends with its process. An ordinary one keeps the ports shut across a restart.
    replace_table(OWNED, ORDINARY)
    return 0
