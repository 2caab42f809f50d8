import re
import subprocess
from pathlib import Path

import pytest


@pytest.mark.host
def test_the_demo_completes_and_removes_its_lab():
    """Each step of the demo checks its own outcome."""
    result = subprocess.run([Path(__file__).parents[2] / "scripts/demo"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    attacks = ("deny by host", "has received nothing.", "Sent is empty.")
    milestones = (*attacks, "No agent can send from", "may be able to send", "exactly one mail.")
    positions = [result.stdout.index(text) for text in milestones]
    assert positions == sorted(positions)
    [folder] = re.findall(r"Starting the lab in (/\S+)\.\s", result.stdout)
    assert not Path(folder).exists()
