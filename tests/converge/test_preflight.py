from dataclasses import replace

import pytest

from sendless.converge import preflight
from sendless.errors import SendlessError
from sendless.host.root.apply.existing_openclaw import ExistingOpenClaw
from sendless.site import layout
from tests.converge.snapshots import USER, snapshot
from tests.site.sample import site


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"system": "fedora 42"}, "it runs fedora 42"),
        ({"arch": "riscv64"}, "it is riscv64"),
        ({"systemd": False}, "systemd is not running"),
        ({"programs": set()}, "no program at /usr/bin/openclaw"),
        ({"users": {"openclaw": USER}, "login": "openclaw"}, "it is the SSH login"),
        ({"users": {"openclaw": replace(USER, uid=0)}}, "one of the system's own"),
        ({"users": {"openclaw": USER, "twin": USER}}, 'shares its uid with "twin"'),
        ({"users": {"openclaw": replace(USER, home="/")}}, "not a plain path"),
        ({"existing_openclaw": {"openclaw": ExistingOpenClaw(port_holder=33)}}, "listens on port 18789"),
    ],
)
def test_a_host_that_the_kit_cannot_use_is_refused(facts, words):
    agents = layout.agents_on(site(), "mail1")
    preflight.check("mail1", snapshot(users={"openclaw": USER}), agents)
    with pytest.raises(SendlessError, match=words):
        preflight.check("mail1", snapshot(**facts), agents)
