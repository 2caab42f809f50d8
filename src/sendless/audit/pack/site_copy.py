"""The site file as an auditor may have it: without what could be a secret."""

import re
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from sendless.site.text import read_text

REMOVED = "(removed)"
HEADING = """\
# The site file, without its comments, the arguments of `notify`, and each URL's login and query.
# The original's SHA-256 is {}.

"""
_LOGIN = re.compile(r"(?<=://)[^\s/]*@")
_QUERY = re.compile(r"(://[^\s?#]*)[?#]\S*")


def without_secrets(path: Path, sha256: str) -> str:
    document = tomllib.loads(read_text(path, "Put it back, and run this again."))
    return HEADING.format(sha256) + tomlkit.dumps(_cleaned(document))


def _cleaned(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _cleaned(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [REMOVED if key == "notify" and number else _cleaned(x) for number, x in enumerate(value)]
    if isinstance(value, str):
        text = value.strip().replace(" ", "%20") if key == "source" and "://" in value else value
        return _QUERY.sub(rf"\1?{REMOVED}", _LOGIN.sub(f"{REMOVED}@", text))
    return value
