"""Every apply sends and compiles these two scripts."""

import pytest

from sendless.ssh.bundle import import_closure

AUDIT = "sendless.host.root.audit"


@pytest.mark.parametrize("module", ["quick", "root_routes"])
def test_the_checks_of_an_apply_leave_the_whole_audits_types_behind(module):
    costly = {f"{AUDIT}.facts", f"{AUDIT}.scope"}
    assert costly <= import_closure(f"{AUDIT}.main").keys()
    assert not costly & import_closure(f"{AUDIT}.{module}").keys()
