"""Unit files. Each instance gets a whole file of its own, so any drop-in is somebody else's."""

import re

from sendless.converge.resources import File
from sendless.site import layout
from sendless.templates import render


def unit_file(name: str, restarts: tuple[str, ...], **values: object) -> File:
    template = re.sub(r"@.*\.", "@.", name)
    content = render(f"etc/systemd/system/{template}.j2", layout=layout, **values)
    return File(path=f"{layout.UNITS}/{name}", content=content, restarts=restarts)
