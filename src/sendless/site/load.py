"""Read a site file, or say exactly what is wrong with it."""

import re
import tomllib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sendless.errors import BadInput
from sendless.site.consistency import check_consistency
from sendless.site.likely_causes import syntax_hint
from sendless.site.model import FORMAT, Site
from sendless.site.text import read_text
from sendless.site.validation_errors import to_bad_input
from sendless.site.values import require_known

UNPINNED = "0" * 64  # no file has this digest


class SiteFile(Site):
    """A site, and the file that it was read from."""

    path: Path


def load_site(path: Path, *, pinning: bool = False) -> Site:
    """With `pinning`, a source that has no digest yet gets UNPINNED, so that `pin` can supply it."""
    text = read_text(path, "Run `sendless init` to write one, or name yours with --site.")
    return parse_site(text, path, pinning=pinning)


def parse_site(text: str, path: Path, *, pinning: bool = False) -> Site:
    """The site that `text` describes, with relative paths resolved from the folder of `path`."""
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(path, f"This is not valid TOML: {error}.", syntax_hint(text, str(error))) from None
    if pinning:
        _mark_unpinned(document)
    try:
        site = _validate(document, path.absolute().parent)
    except BadInput as error:
        raise BadInput(f"{path}: {error.place}", error.cause, error.next_step) from None
    return SiteFile.model_construct(site.model_fields_set, **dict(site), path=path.absolute())


def _mark_unpinned(document: dict[str, Any]) -> None:
    # A table of the wrong shape is left for validation to explain.
    with suppress(KeyError, TypeError, AttributeError):
        for pins in document["gog"]["builds"].values():
            for pin in pins.values():
                if not re.search(r"[0-9A-Fa-f]{64}", str(pin.get("sha256"))):
                    pin["sha256"] = UNPINNED


def _validate(document: dict[str, object], folder: Path) -> Site:
    # First, because a newer format's keys would otherwise be reported as typos.
    version = document.get("format")
    if type(version) is int and version > FORMAT:
        raise BadInput("format", f"This sendless reads format {FORMAT}, not {version}.", "Upgrade sendless.")
    if type(version) is not int or version != FORMAT:
        raise BadInput("format", "This is missing or wrong.", f"Start the file with `format = {FORMAT}`.")
    try:
        site = Site.model_validate(document, context=folder)
    except ValidationError as error:
        raise to_bad_input(error, document) from None
    check_consistency(site)
    return site


def select_hosts(site: Site, limit: Collection[str]) -> tuple[str, ...]:
    """The hosts that --limit names, or all of them, in the site's order."""
    for name in limit:
        require_known("--limit", name, site.hosts, "a host of this site")
    return tuple(name for name in site.hosts if not limit or name in limit)
