"""The two generated pages. `python -m tests.audit.pages` writes them."""

from pathlib import Path

from sendless.audit.control import controls_by_heading
from sendless.templates import render
from tests.audit.tampers import ALL_TAMPERS, ON_A_CLOSED_GATEWAY, ON_A_GATEWAY

DOCS = Path(__file__).parents[2] / "docs"
WITH_A_GATEWAY = len(ON_A_GATEWAY) + len(ON_A_CLOSED_GATEWAY)
HEADING = f"""\
# Tamper matrix

The tests make these {len(ALL_TAMPERS)} changes to a provisioned lab host, and each makes the named
[control](controls.md) fail. Those that only give a warning are marked. `scripts/test` makes the changes in
groups, and checks that each is named in its control's evidence. With `--full` it makes each alone on a clean
host, and adds the last {WITH_A_GATEWAY}, which need a gateway and are made in two groups.

This page is generated from `tests/audit/tampers.py` by `python -m tests.audit.pages`.

| Change | Control |
|---|---|
"""


def pages():
    rows = (f"| {x.change} | {x.control}{' (warns)' * (x.outcome == 'warn')} |\n" for x in ALL_TAMPERS)
    controls = render("audit/controls.md.j2", families=controls_by_heading().items())
    return {DOCS / "controls.md": controls, DOCS / "tampering.md": HEADING + "".join(rows)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
