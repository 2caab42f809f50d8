"""An agent is paused while a file of its name exists. Only root can make one, and anyone can look."""

import os

FOLDER = "/var/lib/sendless-paused"


def marker(agent: str) -> str:
    return f"{FOLDER}/{agent}"


def is_paused(agent: str) -> bool:
    return os.path.lexists(marker(agent))


def condition(agent: str) -> str:
    """The line by which a unit says that it stays down while the agent is paused."""
    return f"ConditionPathExists=!{marker(agent)}"
