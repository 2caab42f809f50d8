"""The services of a host. Each module here declares one kind, with `@service`, and is found by being here."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from sendless.converge.resources import Resource
from sendless.roles.service import Service, ServiceKind
from sendless.site.layout import Target


def on(target: Target, role: str | None = None) -> list[Service]:
    return [each for kind in _kinds() if role in (None, kind.role) for each in kind.instances(target)]


def describe(target: Target, role: str) -> Iterator[Resource]:
    """The files of that role's services, and then their units, which so start together."""
    services = on(target, role)
    yield from (resource for each in services for resource in each.describe())
    yield from (unit for each in services for unit in each.units())


def data_folders() -> list[str]:
    return [folder for kind in _kinds() for folder in kind.data]


@cache
def _kinds() -> list[ServiceKind]:
    modules = (import_module(module.name) for module in pkgutil.iter_modules(__path__, f"{__name__}."))
    return [value for module in modules for value in vars(module).values() if isinstance(value, ServiceKind)]
