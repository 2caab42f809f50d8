"""Find the modules that a piece of host code imports, and pack them into one readable script."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from sendless import __version__
from sendless.cache import once
from sendless.host.common import remote_call
from sendless.templates import render

Request = TypeVar("Request")
Call = tuple[Callable[[Any], object], object]  # a function, and its request

ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"\n *from (sendless[\w.]*) import (\([^)]*\)|.*)")


def script(function: Callable[[Request], object], request: Request, modules: Sequence[str] = ()) -> str:
    """A script that prints `function(request)` as JSON. The request is part of it, so must hold no secret.

    `modules` are those that it imports by name.
    """
    sources = import_closure(function.__module__, remote_call.__name__, *modules)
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


@once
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
    return [f"{package}.{path.stem}" for path in ROOT.joinpath(*package.split(".")).glob("[!_]*.py")]


def _path(module: str) -> str:
    return f"{ROOT}/{module.replace('.', '/')}.py"


@cache
def _read(module: str) -> tuple[str, list[str]]:
    with open(_path(module), encoding="utf-8") as file:
        source = file.read()
    return source, list(_imports(source))


def _imports(source: str) -> Iterator[str]:
    """By pattern, since parsing would add a fifth to an apply with no change. A test compares the two."""
    for module, names in _IMPORT.findall(f"\n{source}"):
        if os.path.isfile(_path(module)):
            yield module
        else:
            yield from (f"{module}.{name}" for name in re.findall(r"\w+", re.sub(r"#.*| as \w+", "", names)))
