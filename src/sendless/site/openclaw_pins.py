"""The Node and OpenClaw that the kit installs: one folder, pinned as a whole by its digest."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

PINS_FILE = Path(__file__).with_name("openclaw_pins.json")
HOST_NODE = "/usr/bin/node"


@dataclass(frozen=True)
class Pin:
    node: dict[str, str]  # conda-forge's packages and their digests. With none, the host's own Node is used.
    sha256: str  # of the folder, as computed by `tree_digest.digest`


_text = PINS_FILE.read_text("utf-8")
VERSION: str = json.loads(_text)["openclaw"]
PINS = {arch: Pin(**pin) for arch, pin in json.loads(_text)["builds"].items()}

FOLDERS = "/opt/sendless/openclaw"
# The name includes the pins' digest, so that a new version does not overwrite the running one.
FOLDER = f"{FOLDERS}/{VERSION}-{hashlib.sha256(_text.encode()).hexdigest()[:8]}"
COMMAND = f"{FOLDER}/bin/openclaw"
