import re
import shutil
import subprocess
from pathlib import Path

import pytest

from sendless.lab.api import Lab
from tests.host.page.browser import Device, chromium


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


@pytest.mark.host
@pytest.mark.full_only
def test_the_demo_of_the_page_leaves_a_lab_up_that_this_machines_browser_can_use():
    script = Path(__file__).parents[2] / "scripts/demo"
    result = subprocess.run([script, "--page"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    lab = Lab.open(Path(re.findall(r"lab down --dir (\S+)", result.stdout)[0]))
    try:
        with chromium() as browser:
            device = Device(browser)
            device.enrol(re.findall(r"http://localhost\S+", result.stdout)[0])
            assert "7 requests" in device.text
            device.follow("Fwd: Invoice 1042")
            device.press("Send with my passkey")
            assert (device.title, len(lab.google.mail(lab.account)["sent"])) == ("Sent", 2)
        assert lab.sendless("verify").returncode == 0
    finally:
        lab.down()
        shutil.rmtree(lab.directory)
