import json
from pathlib import Path

from sendless.audit import changes, collector
from tests.site.sample import site

RELEASED_REPORT = Path(__file__).parents[1] / "samples/report-1.json"


def test_since_lists_what_differs_from_a_report_of_the_first_release():
    earlier, result = changes.load_earlier(RELEASED_REPORT), json.loads(RELEASED_REPORT.read_text())
    assert changes.since(earlier, result)["changes"] == []
    [(name, host)] = result["hosts"].items()
    host["controls"][0]["outcome"] = "fail"
    result["hosts"]["added"] = host
    assert changes.since(earlier, result)["changes"] == [
        {"host": "added", "what": "host", "before": "not audited", "after": "audited"},
        {"host": name, "what": "BIN-01", "before": "pass", "after": "fail"},
    ]


def test_an_earlier_reports_log_heads_reach_the_collector_and_leave_the_digest_alone(tmp_path):
    (tmp_path / "assistant.json5").write_text("{}")
    sample, heads = site(folder=tmp_path), changes.load_earlier(RELEASED_REPORT).heads
    scope = collector.scope_for(sample, "mail1", "live", heads)
    assert scope.earlier_heads["assistant"].hash == heads["assistant"]["hash"]
    assert scope.digest == collector.scope_for(sample, "mail1", "full").digest
