"""Makes the commands in a message ready to paste, wherever the site file is."""

import os
import re
import shlex
from pathlib import Path

from sendless.site.model import Site

BUILDS_FOLDER = "artifacts"


def for_site(text: str, site_file: Path) -> str:
    """Adds --site to each command that reads the site, unless the command would find that file anyway."""
    if site_file == Path(os.environ.get("SENDLESS_SITE") or "site.toml"):
        return text
    option = f"--site {shlex.quote(str(site_file))}"
    return re.sub(r"`(sendless (?!vault st)[^`]+)`", lambda command: f"`{command[1]} {option}`", text)


def builds_folder(site_file: Path, site: Site | None = None) -> Path:
    """The folder of the first pinned file, or else the one that `init` makes."""
    pins = (pin for pins in site.gog.builds.values() for pin in pins.values()) if site else ()
    for folder in (Path(pin.source).parent for pin in pins if not pin.is_url):
        return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    return site_file.parent / BUILDS_FOLDER


def with_builds_folder(text: str, folder: Path) -> str:
    """Fills in the DIR of `profiles` and `pin`."""
    return re.sub(r"(--out|sendless pin) DIR\b", lambda x: f"{x[1]} {shlex.quote(str(folder))}", text)
