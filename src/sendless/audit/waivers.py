"""Waivers, in InSpec's YAML format: each control's id, with a justification and an expiration date."""

from datetime import date
from pathlib import Path

import yaml

from sendless.audit.control import all_controls
from sendless.audit.escaping import printable
from sendless.audit.result import Waiver
from sendless.errors import BadInput, suggest
from sendless.site.model import Site
from sendless.site.text import read_text

FIELDS = ("justification", "expiration_date", "run", "hosts")
EXAMPLE = "Give each control's id, and under it `justification` and `expiration_date`."


def load_waivers(path: Path, site: Site) -> dict[str, Waiver]:
    """By control id. The file is read as nodes, which keep their line numbers and any repeated key."""
    try:
        root = yaml.compose(read_text(path, "Check the path."), Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else path
        step = "Indent with spaces, and quote text that has a colon."
        raise BadInput(place, "This is not valid YAML.", step) from None
    controls = {control.id: control for control in all_controls()}
    waivers = {}
    for name, node in (_mapping(path, root) if root else {}).items():
        place = f"{path}: {printable(name.upper())}"
        if (control := controls.get(name.upper())) is None:
            raise BadInput(place, "There is no such control.", "`sendless controls` lists them.")
        if not control.waivable:
            raise BadInput(place, "This control carries the promise, so it cannot be waived.", control.fix)
        waivers[control.id] = _parse_waiver(place, _mapping(path, node), site)
    return waivers


def _mapping(path: Path, node: yaml.Node) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise BadInput(f"{path}:{node.start_mark.line + 1}", "This is not a table of keys.", EXAMPLE)
    mapping: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if (name := _text(key).lower()) in mapping:
            raise BadInput(f"{path}:{key.start_mark.line + 1}", f"{name!a} is here twice.", "Keep one.")
        mapping[name] = value
    return mapping


def _text(node: yaml.Node | None) -> str:
    return " ".join(node.value.split()) if isinstance(node, yaml.ScalarNode) else ""


def _parse_waiver(place: str, fields: dict[str, yaml.Node], site: Site) -> Waiver:
    for name in fields.keys() - FIELDS:
        raise BadInput(place, f"{name!a} is not a field of a waiver.", suggest(name, FIELDS))
    if _text(fields.get("justification")) in ("", "~", "null"):
        raise BadInput(place, "A waiver needs a justification.", "Say why the finding is acceptable.")
    written = _text(fields.get("expiration_date"))
    try:
        expires = date.fromisoformat(written)
    except ValueError:
        cause = f"{written!a} is no expiration_date." if written else "A waiver needs an expiration_date."
        raise BadInput(place, cause, "Write it as YYYY-MM-DD.") from None
    hosts = tuple(site.hosts)
    if listed := fields.get("hosts"):
        hosts = tuple(map(_text, listed.value if isinstance(listed, yaml.SequenceNode) else [listed]))
    for host in set(hosts) - site.hosts.keys():
        raise BadInput(place, f"The site has no host {host!a}.", suggest(host, site.hosts))
    return Waiver(_text(fields["justification"]), expires, hosts)
