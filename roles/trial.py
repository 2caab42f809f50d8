"""Nothing replaces a working lane's code, build or credential until it has worked beside it."""

from collections.abc import Sequence

from sendless.converge.operations import current, make, role
from sendless.converge.resources import Resource
from sendless.converge.trial import trials
from sendless.site.layout import Target


@role("Trials")
def try_what_is_new(target: Target, described: Sequence[Resource]) -> None:
    make(trials(target, described, current().differ))
