"""The kit's own gog safety profiles: for each build, an allow list of leaf commands."""

from hashlib import sha256

from sendless.host.common.operations import BuildKind, allowed_commands, kit_profile
from sendless.templates import render


def profile_text(kind: BuildKind) -> str:
    """The YAML file that the operator bakes into gog."""
    return render("gog/profile.yaml.j2", kind=kind, name=kit_profile(kind), commands=allowed_commands(kind))


def profile_digest(kind: BuildKind) -> str:
    """Covers only what gog bakes in, so that a reworded comment makes nobody build again."""
    return sha256("\n".join((kit_profile(kind), *allowed_commands(kind))).encode()).hexdigest()
