import re
from pathlib import Path

from tests.workflows.runbook import tasks


def test_a_test_follows_each_task():
    sources = "".join(path.read_text() for path in Path(__file__).parents[1].rglob("test_*.py"))
    assert set(re.findall(r'follow\(\s*"([^"]+)"', sources)) == set(tasks())
