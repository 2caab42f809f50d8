"""Write the lab's builds: stand-ins, or copies of real ones."""

import io
import os
import platform
import re
import shutil
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from sendless.errors import BadInput
from sendless.host.common.buildinfo import GOG_MODULES, read_program
from sendless.host.common.operations import BUILD_KINDS, STOCK, allowed_commands, kit_profile
from sendless.lab.gog import elf
from sendless.lab.gog.presets import PRESETS

BUILD_NAMES = (*BUILD_KINDS, STOCK)
GOG_DIR_ENV = "SENDLESS_GOG_DIR"
VERSION = "0.37.0"

_PROGRAM = "sendless.lab.gog.program"


@dataclass(frozen=True)
class Builds:
    directory: Path
    version: str
    real: bool

    def __getitem__(self, name: str) -> Path:
        return self.directory / f"gog-{name}"

    def __str__(self) -> str:
        return f"{'real' if self.real else 'stand-in'} gog {self.version}"

    @classmethod
    def from_real(cls, directory: Path) -> "Builds":
        """The real builds in `directory`, which must hold gog-mail. None is run to learn their version."""
        names = [name for name in BUILD_NAMES if name == "mail" or (directory / f"gog-{name}").exists()]
        versions = {version for name in names if (version := _read_version(directory / f"gog-{name}"))}
        if not versions:
            cause = f"No build in {directory} records its version."
            raise BadInput(GOG_DIR_ENV, cause, "Use builds of a release, made as gog's documentation says.")
        if len(versions) > 1:
            cause = f"{directory} mixes gog {' and '.join(sorted(versions))}."
            raise BadInput(GOG_DIR_ENV, cause, "Keep the builds of one version in it.")
        return cls(directory, versions.pop(), real=True)


def write_builds(directory: Path) -> Builds:
    """Put gog-mail, gog-send and the rest in `directory`: real ones if SENDLESS_GOG_DIR names some."""
    if not (source := os.environ.get(GOG_DIR_ENV)):
        return write_stand_ins(directory)
    real = Builds.from_real(Path(source).expanduser())
    copies = Builds(directory, real.version, real=True)
    directory.mkdir(parents=True, exist_ok=True)
    for name in BUILD_NAMES:
        copies[name].unlink(missing_ok=True)
        if real[name].exists():
            shutil.copyfile(real[name], copies[name]).chmod(0o755)
    if not real[STOCK].exists():  # The demo plants one for the audit to find, and never runs it.
        write_stand_in(copies[STOCK], profile=None, version=f"v{real.version}")
    return copies


def write_stand_ins(directory: Path, version: str = VERSION) -> Builds:
    builds = Builds(directory, version, real=False)
    for kind in BUILD_KINDS:
        write_stand_in(builds[kind], profile=kit_profile(kind), version=f"v{version}-safe")
    write_stand_in(builds[STOCK], profile=None, version=f"v{version}")
    return builds


def write_stand_in(
    path: Path,
    *,
    profile: str | None,
    version: str | None = None,
    arch: str | None = None,
    module: str | None = None,
    allow: Iterable[str] = (),
) -> Path:
    """Write one build; the same arguments give the same bytes.

    `profile` is one of the kit's, one of upstream's, any other name, or None for a stock build. `allow`
    permits more commands under that name, as an edited profile would.
    """
    stock = profile in (None, STOCK)
    version = version or f"v{VERSION}{'' if stock else '-safe'}"
    legacy = version.startswith(tuple(f"v0.{minor}." for minor in range(35)))
    module = module or GOG_MODULES[legacy]
    own = {kit_profile(kind): (list(allowed_commands(kind)), list[str]()) for kind in BUILD_KINDS}
    allowed, denied = (PRESETS | own).get(profile or "", (["schema", "version"], []))
    extra = sorted(allow)
    denied = [rule for rule in denied if rule not in extra]
    build = (version, legacy, None if stock else profile, [*allowed, *extra], denied)

    arch = arch or platform.machine()
    info = [
        f"path\t{module}/cmd/gog",
        f"mod\t{module}\t(devel)\t",
        "build\t-buildmode=exe",
        "build\t-compiler=gc",
        f'build\t-ldflags="-X {module}/internal/cmd.version={version}"',
        *([] if stock else ["build\t-tags=safety_profile"]),
        "build\tCGO_ENABLED=0",
        f"build\tGOARCH={'amd64' if arch == 'x86_64' else 'arm64'}",
        "build\tGOOS=linux",
    ]
    main = f"from {_PROGRAM}.main import Build, main\nraise SystemExit(main(Build(*{build!r})))\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(elf.launcher(arch, "go1.26.6", "\n".join(info) + "\n") + _zipapp(main))
    path.chmod(0o755)
    return path


def _zipapp(main: str) -> bytes:
    folder = _PROGRAM.replace(".", "/")
    members = {f"{parent}/__init__.py": "" for parent in Path(folder).parents[:-1]} | {"__main__.py": main}
    for source in files(_PROGRAM).iterdir():
        if source.name.endswith(".py"):
            members[f"{folder}/{source.name}"] = source.read_text("utf-8")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name in sorted(members):
            writer.writestr(zipfile.ZipInfo(name), members[name])
    return archive.getvalue()


def _read_version(path: Path) -> str | None:
    """None if the build records no version, which a stock build may omit."""
    next_step = (
        "Name a folder that holds a Linux build called gog-mail, and gog-send for sending, or unset it."
    )
    try:
        with path.open("rb") as file:
            program = read_program(file)
    except OSError as error:
        raise BadInput(GOG_DIR_ENV, f"{path}: {error.strerror}.", next_step) from None
    if not (program and program.go and program.go.is_gog):
        raise BadInput(GOG_DIR_ENV, f"{path} is not a Linux build of a gog release.", next_step)
    release = re.match(r"v?(\d+\.\d+\.\d+)", program.go.version or "")
    return release[1] if release else None
