"""`sendless-egress`: serve one agent on the socket that systemd passes."""

import logging
import os
import signal
from collections.abc import Sequence
from functools import partial

from sendless.host.common import systemd
from sendless.host.common.serving import serve_in_threads, start_vital_thread
from sendless.host.egress.config import EgressConfig, load_keys
from sendless.host.egress.reports import Reporter
from sendless.host.egress.server import Server

MAX_CONNECTIONS = 128  # any more wait in the socket's backlog
DRAIN_SECONDS = 60


def main(argv: Sequence[str]) -> int:
    [path] = argv
    logging.disable()  # The libraries' own messages quote what they could not parse.
    config = EgressConfig.load(path)
    reporter = Reporter(config.gate_socket)
    server, listener = Server(config, load_keys(), reporter.add), systemd.listening_socket()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    start_vital_thread("reporting", reporter.report_forever)
    start_vital_thread("accepting", partial(serve_in_threads, listener, server.serve, MAX_CONNECTIONS))
    systemd.notify()
    signal.sigwait({signal.SIGTERM})
    # It serves until no answer is under way, so that a new key cuts no turn. Callers then wait at the socket.
    server.wait_until_idle(DRAIN_SECONDS)
    reporter.report()
    os._exit(0)
