"""A role says what should exist, and is also a pyinfra deploy that makes it so."""

from collections.abc import Callable, Iterable
from functools import partial, update_wrapper

from sendless.converge.resources import Resource
from sendless.site.layout import Target

Describe = Callable[[Target], Iterable[Resource]]


class Role:
    def __init__(self, title: str, describe: Describe) -> None:
        update_wrapper(self, describe)
        self.title, self.describe = title, describe

    def __call__(self, target: Target, **arguments: object) -> None:
        """`arguments` are pyinfra's global ones."""
        from sendless.converge import operations  # pyinfra is slow to import, and to describe needs none

        operations.ensure(self.title, self.describe(target), **arguments)


def role(title: str) -> Callable[[Describe], Role]:
    return partial(Role, title)
