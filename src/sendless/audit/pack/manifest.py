"""A pack's manifest, as `sha256sum` writes and checks one, and the check of a folder against it."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from sendless.audit.escaping import printable
from sendless.audit.pack import signature
from sendless.errors import BadInput, os_errors
from sendless.host.root.apply.system import sha256_of

FORMAT = 1
MANIFEST, SIGNATURE = "SHA256SUMS", "SHA256SUMS.sig"
MAX_BYTES = 1 << 16
# It says whether it is signed, so that a signature is a file like any other: none may go, and none be added.
_HEADING = re.compile(r"# sendless evidence, format (\d{1,9}), (signed|unsigned)\n")
_LINE = re.compile(r"([0-9a-f]{64})  ([\w.-]+)\n")


@dataclass
class Check:
    problems: list[str] = field(default_factory=list)
    files: int = 0
    manifest_sha256: str | None = None
    fingerprint: str | None = None  # of the key, if the manifest has a good signature
    signer: str | None = None  # that key's principal among the allowed signers


def write(folder: Path, key: Path | None) -> str:
    """Returns the manifest's own digest."""
    lines = [f"{sha256_of(path)}  {path.name}\n" for path in sorted(folder.iterdir())]
    heading = f"# sendless evidence, format {FORMAT}, {'signed' if key else 'unsigned'}\n"
    data = "".join([heading, *lines]).encode()
    (folder / MANIFEST).write_bytes(data)
    if key:
        signature.sign(folder / MANIFEST, key)
    return hashlib.sha256(data).hexdigest()


def check(folder: Path, signers: str | None = None) -> Check:
    """With `signers`, the manifest must be signed by one of them. Only plain files are opened."""
    with os_errors(folder, "Name a folder that `sendless evidence --out` wrote, and that you can read."):
        is_file = {entry.name: entry.is_file(follow_symlinks=False) for entry in os.scandir(folder)}
        if not is_file.pop(MANIFEST, False):
            return Check([f"{MANIFEST} is missing, so this is no pack, or one that was never finished."])
        with (folder / MANIFEST).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        result = Check(manifest_sha256=hashlib.sha256(data).hexdigest())
        if not (parsed := _parse(data, folder / MANIFEST)):
            return Check([f"{MANIFEST} was altered: it is not a manifest."])
        is_signed, digests = parsed
        result.files, expected = len(digests), {*digests, *[SIGNATURE] * is_signed}
        for name in sorted(expected | is_file.keys()):
            if name not in expected:
                result.problems.append(f"{printable(name)} was added.")
            elif name not in is_file:
                result.problems.append(f"{name} is missing.")
            elif not is_file[name]:
                result.problems.append(f"{name} was replaced by a link, a folder or a special file.")
            elif name in digests and sha256_of(folder / name) != digests[name]:
                result.problems.append(f"{name} was altered.")
    if is_signed and is_file.get(SIGNATURE):
        _check_signature(result, data, folder.absolute() / SIGNATURE, signers)
    elif signers:
        result.problems.append("It is not signed, and --signers asks for a signature.")
    return result


def _check_signature(result: Check, data: bytes, path: Path, signers: str | None) -> None:
    result.fingerprint = signature.fingerprint(data, path)
    if not result.fingerprint:
        result.problems.append(f"{MANIFEST} is not what was signed: it or {SIGNATURE} was altered.")
    elif signers:
        result.signer = signature.signer(data, path, signers)
        if not result.signer:
            result.problems.append(f"It is signed by {result.fingerprint}, which --signers does not allow.")


def _parse(data: bytes, path: Path) -> tuple[bool, dict[str, str]] | None:
    """Whether it is signed, and each file's digest."""
    first, *rest = data.decode("ascii", "replace").splitlines(keepends=True) or [""]
    if (heading := _HEADING.match(first)) and int(heading[1]) > FORMAT:
        raise BadInput(path, f"This sendless reads format {FORMAT}, not {heading[1]}.", "Upgrade sendless.")
    digests = {line[2]: line[1] for line in map(_LINE.fullmatch, rest) if line}
    if not heading or len(data) > MAX_BYTES or not 0 < len(digests) == len(rest):
        return None
    return heading[2] == "signed", digests
