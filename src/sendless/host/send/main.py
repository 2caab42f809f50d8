"""`sendless-send`: starts with a lane's checks, and then serves approvers."""

from functools import partial

from sendless.host.lane import main as lane
from sendless.host.send.runner import Runner

main = partial(lane.main, serving=Runner)
