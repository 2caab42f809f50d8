from datetime import date, timedelta

import pytest

from sendless.audit.checker import Observation, Outcome
from sendless.audit.control import all_controls
from sendless.audit.result import Waiver, control_entry
from sendless.audit.waivers import load_waivers
from sendless.errors import BadInput
from tests.site.sample import site

WAIVER = "LIVE-05:\n  justification: The office is shut.\n  expiration_date: 2030-01-04\n  run: true\n"
TODAY = date(2030, 1, 4)


def load(tmp_path, text):
    (tmp_path / "waivers.yaml").write_bytes(text.encode())
    return load_waivers(tmp_path / "waivers.yaml", site())


@pytest.mark.parametrize(
    "text",
    [
        WAIVER,
        "\ufeff" + WAIVER.replace("\n", "\r\n"),
        WAIVER.replace("LIVE", "live"),
        WAIVER.replace("2030-01-04", '"2030-01-04"'),
    ],
)
def test_a_waiver_loads_with_a_bom_crlf_lower_case_or_a_quoted_date(tmp_path, text):
    assert load(tmp_path, text) == {"LIVE-05": Waiver("The office is shut.", TODAY, ("mail1",))}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("LIVE-05", "BIN-01", "cannot be waived"),
        ("LIVE-05", "LIVE-99", "no such control"),
        ("The office is shut.", "", "needs a justification"),
        ("2030-01-04", "04/01/2030", "'04/01/2030' is no expiration_date.*YYYY-MM-DD"),
        ("2030-01-04", "", "needs an expiration_date"),
        ("run: true", "hosts: mail2", "no host"),
        ("run: true", "justification: Again", "is here twice"),
    ],
)
def test_an_invalid_waiver_is_refused(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=message):
        load(tmp_path, WAIVER.replace(old, new))


@pytest.mark.parametrize(
    ("observed", "days_later", "outcome"),
    [
        (["fail"], 0, "waived"),
        (["fail"], 1, "fail"),
        (["error"], 0, "error"),
        (["fail", "error"], 0, "error"),
        (["pass"], 0, "pass"),
    ],
)
def test_a_waiver_covers_a_finding_until_it_expires_and_never_covers_an_error(observed, days_later, outcome):
    control = next(each for each in all_controls() if each.id == "LIVE-05")
    observations = [Observation(Outcome(each), "text") for each in observed]
    waiver = Waiver("The office is shut.", TODAY, ("mail1",))
    assert control_entry(control, observations, waiver, TODAY + timedelta(days_later))["outcome"] == outcome
