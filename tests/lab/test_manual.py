"""The example in docs/lab.md works as printed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/lab.md"


@pytest.mark.host
@pytest.mark.full_only
def test_the_example_passes_outside_the_checkout(tmp_path):
    """Outside the checkout, pytest finds none of this suite's fixtures. The example starts its own lab."""
    [example] = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (tmp_path / "test_agent.py").write_text(example)
    command = [sys.executable, "-m", "pytest", "test_agent.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
