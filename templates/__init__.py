"""Jinja2 templates, laid out as on the host."""

import os
from contextlib import suppress
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined, select_autoescape

from sendless import __version__
from sendless.cache import cache_dir


def _compiled_templates() -> FileSystemBytecodeCache | None:
    """Jinja compiles a template again whenever its text has changed."""
    with suppress(OSError):
        if os.access(folder := cache_dir(f"templates-{__version__}"), os.W_OK):
            return FileSystemBytecodeCache(str(folder))
    return None


_environment = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    bytecode_cache=_compiled_templates(),
    auto_reload=False,
    undefined=StrictUndefined,
    autoescape=select_autoescape(["html", "html.j2"]),
    keep_trailing_newline=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(name: str, /, **values: object) -> str:
    return _environment.get_template(name).render(values)
