"""Turn a pin into a verified program on the controller."""

from pathlib import Path

from sendless.artifacts.gog import download
from sendless.artifacts.gog.inspection import REBUILD_HINT, check_profile, inspect_build
from sendless.artifacts.gog.profiles import profile_digest
from sendless.errors import BadInput, SendlessError
from sendless.host.common.operations import BuildKind, kit_profile
from sendless.site.model import Pin, Site


def fetch_build(kind: BuildKind, arch: str, pin: Pin, version: str) -> Path:
    """The unpacked program that `pin` names, after checking its digest, version, architecture and profile.

    The path is the user's own file or one in the cache, so it needs no cleaning up.
    """
    place = pin.location
    try:
        check_profile_is_current(kind, pin, place)
        program = _fetch_program(pin, place)
        found_arch, profile = inspect_build(program, version, place)
        if found_arch != arch:
            raise BadInput(place, f"This build is for {found_arch}, not {arch}.", f"Build it for {arch}.")
        check_profile(profile, pin.profile or kit_profile(kind), place)
    except SendlessError as error:
        raise type(error)(f"gog.builds.{arch}.{kind}: {error.place}", error.cause, error.next_step) from None
    return program


def with_binary_digests(site: Site) -> Site:
    """The site with the digest of each archive's program filled in. Fetches only archives that lack it."""

    def with_digest(kind: BuildKind, arch: str, pin: Pin) -> Pin:
        if pin.binary_sha256 or not pin.is_archive:
            return pin
        program = fetch_build(kind, arch, pin, site.gog.version)
        return pin.model_copy(update={"binary_sha256": download.digest_of(program)})

    builds = {
        arch: {kind: with_digest(kind, arch, pin) for kind, pin in pins.items()}
        for arch, pins in site.gog.builds.items()
    }
    return site.model_copy(update={"gog": site.gog.model_copy(update={"builds": builds})})


def check_profile_is_current(kind: BuildKind, pin: Pin, place: object) -> None:
    """Refuse a build of a profile that differs from the one that this version of the kit writes."""
    if pin.profile in (None, kit_profile(kind)) and pin.profile_sha256 not in (None, profile_digest(kind)):
        raise BadInput(
            place,
            f"The {kind} profile has changed since this build was pinned.",
            f"Run `sendless profiles --out DIR`. {REBUILD_HINT} Then run `sendless pin DIR`.",
        )


def _fetch_program(pin: Pin, place: str) -> Path:
    if pin.is_url:
        file = download.find_cached(pin.sha256) or download.download(pin.source)
        if file.name != pin.sha256:
            file.unlink()
        _check_digest(place, "file", file.name, pin.sha256)
    else:
        file = Path(pin.source)
        _check_digest(place, "file", download.digest_of(file), pin.sha256)
    if not pin.is_archive:
        return file
    program = download.unpack(file, place)
    _check_digest(place, "program in the archive", program.name, pin.binary_sha256 or program.name)
    return program


def _check_digest(place: str, what: str, found: str, pinned: str) -> None:
    if found != pinned:
        raise BadInput(
            place,
            f"The digest of the {what} is {found}, and the site pins {pinned}.",
            "If you replaced the build on purpose, run `sendless pin DIR`. If not, do not trust it.",
        )
