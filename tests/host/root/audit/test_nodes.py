"""The gate's libraries, compared with their wheels."""

import base64
import hashlib
import zipfile
from types import SimpleNamespace

import pytest

from sendless.host.root.audit.nodes import compare_vendored_libraries

CODE, EDITED = b"print(1)\n", b"print(2)\n"


def row(content):
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"a.py,sha256={digest},{len(content)}\r\n"


@pytest.mark.parametrize("record", [row(CODE), row(b"stale"), "a.py,,\n"], ids=["true", "stale", "blank"])
@pytest.mark.parametrize("installed", [CODE, EDITED])
def test_only_an_edited_file_differs_whatever_the_record_says(tmp_path, record, installed):
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as wheel:
        wheel.writestr("a.py", CODE)
        wheel.writestr("a-1.dist-info/RECORD", record)
        wheel.extractall(vendor := tmp_path / "vendor")
    (vendor / "a.py").write_bytes(installed)
    found = compare_vendored_libraries(SimpleNamespace(wheels_dir=tmp_path, vendor_dir=str(vendor)))
    theirs, ours = (hashlib.sha256(content).hexdigest() for content in (EDITED, CODE))
    expected = [f"{vendor}/a.py has digest {theirs}, and its wheel has {ours}"] if installed == EDITED else []
    assert (found.files, [text for text in found.differences if "digest" in text]) == (2, expected)
