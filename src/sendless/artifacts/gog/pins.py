"""Write pins into a site file, leaving the rest of it as its author wrote it."""

import codecs
import stat
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Table

from sendless.artifacts.gog.discovery import Candidate
from sendless.artifacts.gog.fetch import check_profile_is_current
from sendless.artifacts.gog.profiles import profile_digest
from sendless.artifacts.gog.requirements import needed_kinds
from sendless.errors import BadInput
from sendless.host.common.operations import PER_LANE_BUILDS, BuildKind, kit_profile
from sendless.site.load import UNPINNED, parse_site
from sendless.site.model import Arch, Pin, Site
from sendless.site.text import write_atomically


def replaced_pins(
    site: Site, chosen: Collection[tuple[Arch, BuildKind]], per_lane: bool | None
) -> list[tuple[Arch, BuildKind]]:
    """The pins to drop in a move to the one build, or from it. They stay until all that replaces them is."""
    if per_lane is None:
        return []
    old: tuple[BuildKind, ...] = ("mail",) if per_lane else PER_LANE_BUILDS
    replaced = []
    for arch, pins in site.gog.builds.items():
        new = needed_kinds(site, site.hosts, arch, per_lane) - {"send"}
        if all(kind in pins or (arch, kind) in chosen for kind in new):
            replaced += [(arch, kind) for kind in old if kind in pins]
    return replaced


def record_pins(
    path: Path,
    site: Site,
    chosen: Mapping[tuple[Arch, BuildKind], Candidate],
    replaced: Collection[tuple[Arch, BuildKind]] = (),
) -> Site:
    """Pin the chosen builds in the file that `site` was loaded from, and return the updated site."""
    before = path.read_bytes()
    text = before.decode("utf-8-sig")
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    trailing = _pop_trailing_comments(document["gog"])
    try:
        for (arch, kind), build in chosen.items():
            old = site.gog.builds.get(arch, {}).get(kind)
            _set_entry(document, ("gog", "builds", arch), kind, _pin_fields(kind, build, old, path.parent))
        for arch, kind in replaced:
            builds: Any = document["gog"]
            del builds["builds"][arch][kind]
    except (TOMLKitError, ValueError):
        raise BadInput(
            f"{path}: gog", "This table is laid out in a way that cannot be edited.", "Write it as [gog]."
        ) from None
    if trailing:
        _last_table(document["gog"]).value.body.extend(trailing)
    edited = document.as_string().replace("\n", "\r\n" if "\r\n" in text else "\n")
    pinned = parse_site(edited, path, pinning=True)
    after = edited.encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8")
    if after != before:
        try:
            write_atomically(path.resolve(), after, stat.S_IMODE(path.stat().st_mode))
        except OSError as error:
            raise BadInput(
                path, f"It could not be saved: {error.strerror}.", "Nothing was changed."
            ) from None
    return pinned


def _pin_fields(kind: BuildKind, build: Candidate, old: Pin | None, folder: Path) -> dict[str, str]:
    file, folder = build.path.parent.resolve() / build.path.name, folder.resolve()
    source = str(file.relative_to(folder) if file.is_relative_to(folder) else file)
    if source.startswith("~"):
        source = f"./{source}"
    if old and (old.binary_sha256 or old.sha256) == (build.binary_sha256 or build.sha256):
        # Pinning the same program again must not make an outdated build look current.
        check_profile_is_current(kind, old, build.path)
    if old and old.is_url and old.sha256 in (build.sha256, UNPINNED):
        source = old.source
    fields = {"source": source, "sha256": build.sha256}
    if build.binary_sha256:
        fields["binary_sha256"] = build.binary_sha256
    if build.profile == kit_profile(kind):
        return fields | {"profile_sha256": profile_digest(kind)}
    return fields | {"profile": build.profile}


def _pop_trailing_comments(table: Any) -> list[Any]:
    """Comments at the end of a table are about the next one, and a new table must not come between."""
    body, trailing = _last_table(table).value.body if isinstance(table, Table) else [], list[Any]()
    while body and body[-1][0] is None:
        trailing.insert(0, body.pop())
    return trailing


def _last_table(table: Any) -> Any:
    key, last = table.value.body[-1] if table.value.body else (None, None)
    return _last_table(last) if isinstance(last, Table) and key and not key.is_dotted() else table


def _set_entry(table: Any, parents: tuple[str, ...], key: str, fields: Mapping[str, str]) -> None:
    for name in parents:
        if name not in table and isinstance(table, InlineTable):
            table[name] = tomlkit.inline_table()
        elif name not in table:
            table[name] = tomlkit.table(name != parents[-1])
        table = table[name]
    if key not in table:
        table[key] = tomlkit.inline_table()
    entry = table[key]
    for name in set(entry) - set(fields):
        del entry[name]
    for name, value in fields.items():
        if entry.get(name) != value:
            entry[name] = value
