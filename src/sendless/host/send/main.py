"""`sendless-send`: runs a lane's startup checks, then serves approvers."""

from functools import partial

from sendless.host.lane import main as lane
from sendless.host.send.runner import SendRunner

main = partial(lane.main, lane_class=SendRunner)
