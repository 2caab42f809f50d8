import pytest

from sendless.host.root.apply import rotation_log


@pytest.mark.parametrize("line", ['{"format": 1, "ti', "{}", "[]", "7", '{"format": "1"}', "\0\0"])
def test_a_line_that_is_no_entry_hides_no_other(tmp_path, line):
    record = tmp_path / "applies.jsonl"
    record.write_text(f'{{"format": 1, "digest": "a"}}\n{line}\n')
    assert (len(rotation_log.read(record)), rotation_log.applied_digest(record)) == (1, "a")
