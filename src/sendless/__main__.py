"""The `sendless` command."""

import atexit
import gc

from sendless.cli import cli


def main() -> None:
    # Start-up makes a million objects that stay, and the collector would go over them again and again.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    cli(prog_name="sendless")


if __name__ == "__main__":
    main()
