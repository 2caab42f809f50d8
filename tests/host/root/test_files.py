import grp
import os

import pytest

from sendless.host.common.remote_call import Problem
from sendless.host.root.apply.files import Destination, InstallGogBuild
from tests.host.lane.running import CURRENT_USER, pinned_build


def test_a_build_that_arrives_with_another_digest_is_not_installed(gog_builds, tmp_path):
    build = pinned_build("mail", gog_builds["mail"], gog_builds.version)
    to = Destination(str(tmp_path / "gog"), CURRENT_USER, grp.getgrgid(os.getegid()).gr_name, 0o750)
    with pytest.raises(Problem, match=f"did not arrive whole.*{build.sha256} is pinned"):
        InstallGogBuild(to, build.sha256, build).receive(iter([gog_builds["mail"].read_bytes()[:-1]]))
    assert list(tmp_path.iterdir()) == []
