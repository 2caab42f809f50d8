"""Pack a module of the kit into one readable script, so that what runs on a host is brought along."""

import ast
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import cast

from sendless import __version__
from sendless.templates import render

ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^ *(from sendless[\w.]* import (?:\([^)]*\)|.*))", re.MULTILINE)


def program(entry: str, argument: object = None) -> str:
    """A script that calls `entry.main(argument)`. The argument is JSON, and must hold no secret."""
    sources = _sources(entry)
    parents = {name.rsplit(".", depth)[0] for name in sources for depth in range(1, name.count(".") + 1)}
    return render(
        "program.py.j2",
        version=__version__,
        entry=entry,
        argument=_quoted(json.dumps(argument, indent=1)).replace("'", r"\u0027"),
        packages=json.dumps(sorted(parents)),
        sources={name: _quoted(source).replace("'''", r"\'\'\'") for name, source in sources.items()},
    )


def _quoted(text: str) -> str:
    return text.replace("\\", "\\\\")


@cache
def _sources(entry: str) -> dict[str, str]:
    sources: dict[str, str] = {}
    pending = [entry]
    while pending:
        if (name := pending.pop()) not in sources and (path := _file(name)):
            sources[name] = path.read_text("utf-8")
            pending.extend(_imports(sources[name]))
    return dict(sorted(sources.items()))


@cache
def _file(module: str) -> Path | None:
    base = ROOT.joinpath(*module.split("."))
    return next((path for path in (base.with_suffix(".py"), base / "__init__.py") if path.is_file()), None)


def _imports(source: str) -> Iterator[str]:
    """Only those statements are parsed: whole modules would add a tenth to an apply that changes nothing."""
    for statement in _IMPORT.findall(source):
        node = cast(ast.ImportFrom, ast.parse(statement).body[0])
        for alias in node.names:
            submodule = f"{node.module}.{alias.name}"
            yield submodule if _file(submodule) else str(node.module)
