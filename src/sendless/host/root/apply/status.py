"""How a host's lanes and agents are doing. Changes nothing, and gives digests in place of secrets."""

import hashlib
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from sendless.host.common import pause
from sendless.host.common.lane_client import LaneClient
from sendless.host.common.wire import LaneError
from sendless.host.root.apply import gate_command, rotation_log, system

SECONDS = 70
RECENT = 20


def main(ask: dict[str, Any]) -> int:
    system.prepare()
    with ThreadPoolExecutor(4) as pool:
        lanes = pool.map(_lane, ask["lanes"].values())
        agents = pool.map(_agent, ask["agents"], ask["agents"].values())
        status = {
            "kit_version": _version(Path(ask["manifest"])),
            "lanes": dict(zip(ask["lanes"], lanes, strict=True)),
            "agents": dict(zip(ask["agents"], agents, strict=True)),
            "record": rotation_log.read()[-RECENT:],
        }
    print(json.dumps(status))
    return 0


def _version(manifest: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads(manifest.read_bytes())["version"])
    return None


def _lane(ask: dict[str, str]) -> dict[str, Any]:
    found: dict[str, Any] = dict.fromkeys(("digest", "delivered", "gog_version", "code", "problem"))
    with suppress(OSError, subprocess.CalledProcessError):
        found["delivered"] = os.stat(ask["credential"]).st_mtime
        found["digest"] = hashlib.sha256(system.decrypted(ask["credential"])).hexdigest()
    try:
        answer = LaneClient(ask["socket"], SECONDS).call("prove")
        found |= {key: answer.result[key] for key in ("code", "problem")}
        found["gog_version"] = answer.identity.gog_version
    except LaneError as error:
        found |= {"code": "down", "problem": error.message}
    return found


def _agent(name: str, ask: dict[str, Any]) -> dict[str, Any]:
    units = system.show_units(ask["units"], "ActiveState")
    return {
        "paused": pause.is_paused(name),
        "down": [unit for unit, shown in units.items() if shown["ActiveState"] != "active"],
        "ledger": gate_command.run(ask["user"], ask["argv"]),
    }
