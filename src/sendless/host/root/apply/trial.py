"""Try new code, builds and credentials beside the ones in service, which these steps never touch."""

import io
import json
import secrets
import shutil
import subprocess
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sendless.host.common.lane_client import LaneClient
from sendless.host.common.lane_config import CREDENTIAL_NAME
from sendless.host.common.wire import LaneError
from sendless.host.root.apply import system, vendor
from sendless.host.root.apply.secrets import encrypted
from sendless.host.root.apply.system import Problem

Step = dict[str, Any]

FOLDER = Path("/opt/sendless", f"{system.STAGED}trial")
SECONDS = 180
# A proof runs in the lane's own sandbox, less what only a serving lane needs.
FOR_SERVING = ("Type", "Exec", "Restart", "Timeout", "LoadCredential", "StateDirectory", "Sockets")
LOAD = """
import importlib, json, pkgutil, sys
sys.path += sys.argv[1:]
import sendless.host
for module in pkgutil.walk_packages(sendless.host.__path__, "sendless.host."):
    importlib.import_module(module.name)
from sendless.host.gate.config import GateConfig
for config in json.load(sys.stdin):
    GateConfig.model_validate_json(config)
"""


def stage_kit(step: Step, content: Iterable[bytes]) -> None:
    """Unpack the kit's programs. If they are new, have `nobody` load them all, and each gate's settings."""
    clear()
    FOLDER.mkdir()
    with zipfile.ZipFile(io.BytesIO(b"".join(content))) as archive:
        archive.extractall(FOLDER)
    for program in FOLDER.glob("bin/*"):
        program.chmod(0o755)
    vendor.unpack(FOLDER / "wheels", FOLDER / "vendor")
    if step["new"]:
        load = ["/usr/bin/python3", "-ISB", "-c", LOAD, *step["libraries"]]
        done = system.run_as("nobody", load, SECONDS, stdin=json.dumps(step["gates"]))
        if done.returncode:
            raise Problem(f"{_last_line(done.stderr)}. The version in service is untouched.")


def prove(step: Step, content: Iterable[bytes]) -> None:
    """Make a real call as the lane's user. What the step does not bring comes from the lane in service."""
    FOLDER.mkdir(exist_ok=True)
    config = step["config"] or Path(step["config_path"]).read_text()
    if json.loads(config)["account"] != step["account"]:
        raise Problem("the site names another account than the host has. Run `sendless apply`.")
    new_secret = b"".join(content)
    plain = new_secret or system.decrypted(step["credential"])
    proof = _proof(step["unit"] or Path(step["unit_path"]).read_text(), config, plain, step["staged"])
    if proof["ok"]:
        return
    # An expired token or an outage is no reason to keep an old build, unless the old build copes with it.
    if not (new_secret or proof["code"] == "unfit" or _works(step["socket"])):
        return
    raise Problem(f"{proof['problem']} What was in service still is.")


def clear() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)


def _proof(unit: str, config: str, plain: bytes, staged: bool) -> dict[str, Any]:
    section = unit.partition("[Service]\n")[2].partition("\n[")[0]
    settings = [tuple(line.split("=", 1)) for line in section.splitlines() if line[:1].isalpha()]
    program = Path(next(value for key, value in settings if key == "ExecStart").split()[0])
    private = FOLDER / secrets.token_hex(8)
    private.mkdir(mode=0o700)
    (private / "credential").write_bytes(encrypted(plain))
    (private / "config").write_text(config)
    properties = [
        *(f"{key}={value}" for key, value in settings if not (key.startswith(FOR_SERVING) or "Paths" in key)),
        f"LoadCredentialEncrypted={CREDENTIAL_NAME}:{private}/credential",
        f"LoadCredential=lane.json:{private}/config",
        # A oneshot that writes to files is awaited without D-Bus, which a small host may lack.
        "Type=oneshot",
        f"TimeoutStartSec={SECONDS}",
        f"StandardOutput=file:{private}/out",
        f"StandardError=file:{private}/err",
    ]
    command = [str(FOLDER / "bin" / program.name if staged else program), "prove"]
    done = subprocess.run(
        [
            *("systemd-run", "--quiet", "--collect", "--description=sendless proof of a lane"),
            *(f"--property={line}" for line in properties),
            *(*command, "${CREDENTIALS_DIRECTORY}/lane.json"),
        ],
        capture_output=True,
        text=True,
    )
    with suppress(OSError, ValueError):
        return dict(json.loads((private / "out").read_bytes()))
    said = (private / "err").read_text(errors="replace") if (private / "err").exists() else ""
    return {"ok": False, "code": "unfit", "problem": f"It did not run: {_last_line(said or done.stderr)}."}


def _works(socket: str) -> bool:
    try:
        return bool(LaneClient(socket, SECONDS).call("prove").result["ok"])
    except LaneError:
        return False


def _last_line(text: str) -> str:
    return "".join(text.strip().splitlines()[-1:])[-300:].rstrip(".")
