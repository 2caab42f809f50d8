"""An agent is paused while its marker file exists. Only root can create one, and any user can check."""

import os

FOLDER = "/var/lib/sendless-paused"


def marker_path(agent: str) -> str:
    return f"{FOLDER}/{agent}"


def is_paused(agent: str) -> bool:
    return os.path.lexists(marker_path(agent))


def unit_condition(agent: str) -> str:
    """The unit file line that keeps a unit from starting while the agent is paused."""
    return f"ConditionPathExists=!{marker_path(agent)}"
