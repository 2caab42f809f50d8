"""Steps that try new code, builds and credentials in a staging folder. What is in service is not touched."""

import io
import json
import secrets
import shutil
import subprocess
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sendless.host.common import host_key
from sendless.host.common.lane_client import LaneClient
from sendless.host.common.lane_config import CREDENTIAL_NAME
from sendless.host.common.remote_call import Problem
from sendless.host.common.wire import LaneError
from sendless.host.root.apply import system, vendor
from sendless.host.root.apply.secrets import encrypt
from sendless.host.root.apply.step import UploadStep

FOLDER = system.TRIAL
# A trial runs in the lane's own sandbox, without the settings that only a serving lane needs.
SERVING_SETTINGS = ("Type", "Exec", "Restart", "Timeout", "LoadCredential", "StateDirectory", "Sockets")
IMPORT_ALL = """
import importlib, json, pkgutil, sys
sys.path += sys.argv[1:]
import sendless.host.gate.config
for module in pkgutil.walk_packages(sendless.host.__path__, "sendless.host."):
    importlib.import_module(module.name)
for config in json.load(sys.stdin):
    sendless.host.gate.config.GateConfig.model_validate_json(config)
"""


class StageCode(UploadStep):
    """Unpack the kit's programs. If they are new, import them as `nobody`, and parse each gate's config."""

    is_new: bool
    libraries: tuple[str, ...]
    gate_configs: tuple[str, ...]

    def receive(self, content: Iterator[bytes]) -> None:
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir()
        with zipfile.ZipFile(io.BytesIO(b"".join(content))) as archive:
            archive.extractall(FOLDER)
        for program in FOLDER.glob("bin/*"):
            program.chmod(0o755)
        vendor.unpack(FOLDER / "wheels", FOLDER / "vendor")
        if self.is_new:
            command = ["/usr/bin/python3", "-ISB", "-c", IMPORT_ALL, *self.libraries]
            done = system.run_as("nobody", command, system.time_left(), stdin=json.dumps(self.gate_configs))
            if done.returncode:
                raise Problem(f"{_last_line(done.stderr)}. The version in service is untouched.")


@dataclass(frozen=True)
class StagedLane:
    """The text of a lane's new config and unit, to be run with the code that `StageCode` unpacked."""

    config: str
    unit: str


class ProveLane(UploadStep):
    """Make a real call as the lane's user. The content is a new credential, or empty for the present one."""

    account: str
    socket: str
    credential_path: str
    config_path: str
    unit_path: str
    staged: StagedLane | None

    def receive(self, content: Iterator[bytes]) -> None:
        lane = self.staged or StagedLane(Path(self.config_path).read_text(), Path(self.unit_path).read_text())
        if json.loads(lane.config)["account"] != self.account:
            raise Problem("the site names another account than the host has. Run `sendless apply`.")
        new_credential = b"".join(content)
        result = self._run_once(lane, new_credential or host_key.decrypt(self.credential_path) or b"")
        # An expired token or an outage is no reason to keep an old build, unless the old build copes with it.
        if not result["ok"] and (new_credential or result["code"] == "unfit" or self._running_lane_works()):
            raise Problem(f"{result['problem']} What was in service still is.")

    def _run_once(self, lane: StagedLane, credential: bytes) -> dict[str, Any]:
        section = lane.unit.partition("[Service]\n")[2].partition("\n[")[0]
        settings = [line.partition("=")[::2] for line in section.splitlines() if line[:1].isalpha()]
        program = Path(dict(settings)["ExecStart"].split()[0])
        output, error = run_once(
            "a lane",
            [
                str(FOLDER / "bin" / program.name if self.staged else program),
                *("prove", "${CREDENTIALS_DIRECTORY}/lane.json"),
            ],
            [f"{k}={value}" for k, value in settings if not (k.startswith(SERVING_SETTINGS) or "Paths" in k)],
            {CREDENTIAL_NAME: credential, "lane.json": lane.config.encode()},
        )
        with suppress(ValueError):
            return dict(json.loads(output))
        return {"ok": False, "code": "unfit", "problem": f"It did not run: {error}."}

    def _running_lane_works(self) -> bool:
        try:
            return bool(LaneClient(self.socket, system.time_left() or 1).call("prove").result["ok"])
        except LaneError:
            return False


def run_once(
    subject: str, command: Sequence[str], settings: Sequence[str], credentials: Mapping[str, bytes]
) -> tuple[str, str]:
    """Run a command as a transient unit. Returns its output and its last error line, and logs neither."""
    FOLDER.mkdir(exist_ok=True)
    private = FOLDER / secrets.token_hex(8)
    private.mkdir(mode=0o700)
    output, errors = private / "out", private / "err"
    for name, content in credentials.items():
        (private / name).write_bytes(encrypt(content, name))
    properties = [
        *settings,
        *(f"LoadCredentialEncrypted={name}:{private / name}" for name in credentials),
        # systemd-run waits for a oneshot that writes to files without D-Bus, which a small host may lack.
        "Type=oneshot",
        f"TimeoutStartSec={system.time_left() or 1}",
        f"StandardOutput=file:{output}",
        f"StandardError=file:{errors}",
    ]
    output.touch()
    errors.touch()
    options = ["--quiet", "--collect", f"--description=sendless proof of {subject}"]
    options += (f"--property={line}" for line in properties)
    done = subprocess.run(["systemd-run", *options, *command], capture_output=True, text=True)
    return output.read_text(errors="replace"), _last_line(errors.read_text(errors="replace") or done.stderr)


def _last_line(text: str) -> str:
    return "".join(text.strip().splitlines()[-1:])[-300:].rstrip(".")
