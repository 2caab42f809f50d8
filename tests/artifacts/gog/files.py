"""Builds, archives and pins to test with."""

import hashlib
import io
import tarfile

from sendless.lab.gog.builds import write_stand_in
from sendless.site.model import Pin

MACOS = b"\xcf\xfa\xed\xfe\x0c\x00\x00\x01" + bytes(100)
WINDOWS = b"MZ" + bytes(58) + (64).to_bytes(4, "little") + b"PE\0\0\x64\x86"


def build(path, profile="sendless-read", arch="x86_64", **options):
    return write_stand_in(path, profile=profile, arch=arch, **options)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def pin_of(path, **fields):
    return Pin.model_validate({"source": str(path), "sha256": sha256(path)} | fields)


def archive(path, members):
    """A .tar.gz of {name: bytes}, in which a str stands for a symbolic link to it."""
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz", compresslevel=1) as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                tar.addfile(member)
            else:
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return path
