"""The `sendless` command."""

import atexit
import gc

from sendless.cli import cli


def main() -> None:
    cli(prog_name="sendless", obj=_prepare_for_fleet)


def _prepare_for_fleet() -> None:
    # pyinfra works on hosts concurrently with gevent, which has to patch ssl before anything imports it.
    from gevent import monkey

    monkey.patch_all()
    # Start-up makes a million objects that stay, and the collector would go over them again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


if __name__ == "__main__":
    main()
