"""The two generated pages. `python -m tests.audit.pages` writes them."""

from pathlib import Path

from sendless.audit.control import controls_by_heading
from sendless.templates import render
from tests.audit.tampers import ALL_TAMPERS

DOCS = Path(__file__).parents[2] / "docs"
HEADING = f"""\
# Tamper matrix

The tests make these {len(ALL_TAMPERS)} changes to a provisioned lab host, and each makes the named
[control](controls.md) fail. Two controls only ever warn, and are marked. `scripts/test` makes the changes in
groups, and checks that each is named in its control's evidence. With `--full` it makes each alone on a clean
host, and adds the last three, which share one gateway.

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
