"""Find the modules that a piece of host code imports, and pack them into one readable script."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

from sendless import __version__
from sendless.host.common import remote_call
from sendless.templates import render

Request = TypeVar("Request")

ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^ *(from sendless[\w.]* import (?:\([^)]*\)|.*))", re.MULTILINE)


def script(function: Callable[[Request], object], request: Request) -> str:
    """A script that prints `function(request)` as JSON. The request is part of it, so must hold no secret."""
    sources = import_closure(function.__module__, remote_call.__name__)
    return render(
        "program.py.j2",
        version=__version__,
        module=function.__module__,
        function=function.__name__,
        request=remote_call.to_json(request, indent=1).replace("\\", "\\\\").replace("'", r"\u0027"),
        packages=json.dumps(packages_of(sources)),
        sources={
            name: text.replace("\\", "\\\\").replace("'''", r"\'\'\'") for name, text in sources.items()
        },
    )


@cache
def import_closure(*modules: str) -> dict[str, str]:
    """The source of these modules and of all the kit's modules that they import, by name."""
    sources: dict[str, str] = {}
    pending = list(modules)
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name], imports = _read(name)
            pending += imports
    return dict(sorted(sources.items()))


def packages_of(sources: dict[str, str]) -> list[str]:
    """No package under `host` has code in its `__init__.py`, so an empty one stands in for it."""
    return sorted({name.rsplit(".", depth)[0] for name in sources for depth in range(1, name.count(".") + 1)})


def modules_in(package: str) -> list[str]:
    return [f"{package}.{path.stem}" for path in _path(package).with_suffix("").glob("[!_]*.py")]


def _path(module: str) -> Path:
    return ROOT.joinpath(*module.split(".")).with_suffix(".py")


@cache
def _read(module: str) -> tuple[str, list[str]]:
    source = _path(module).read_text("utf-8")
    return source, list(_imports(source))


def _imports(source: str) -> Iterator[str]:
    """Only the import statements are parsed: whole modules would add a tenth to an apply with no change."""
    for statement in _IMPORT.findall(source):
        node = cast(ast.ImportFrom, ast.parse(statement).body[0])
        if _path(str(node.module)).is_file():
            yield str(node.module)
        else:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
