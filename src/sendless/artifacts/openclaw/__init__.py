"""Assembling the pinned Node and OpenClaw into the one folder that hosts get."""

from pathlib import Path

MANIFESTS = [Path(__file__).with_name(name) for name in ("package.json", "package-lock.json")]
NODE_SPEC = "nodejs>=24.16,<25"  # a conda match spec
