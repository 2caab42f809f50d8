import pytest

from tests.host.lane.running import RunningLane


@pytest.fixture
def make_lane(gog_builds, google):
    lanes = []

    def make_lane(kind, builds=gog_builds, **options):
        lanes.append(RunningLane(kind, builds, google, **options))
        return lanes[-1]

    yield make_lane
    google.clear_faults()
    for lane in lanes:
        lane.close()
