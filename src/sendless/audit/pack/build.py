"""Write a pack's files, from a fresh audit and what the hosts recorded."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from sendless.audit import reports
from sendless.audit.pack import page, site_copy, tables
from sendless.audit.pack.fetch import Period, fetch
from sendless.audit.pack.summary import Summary, small_tables, summarize
from sendless.audit.result import Result
from sendless.site.model import Site

PAGE = "evidence.html"


def build(folder: Path, site: Site, site_file: Path, audit: Result, period: Period) -> Summary:
    # In the pack's own folder, since /tmp may be memory.
    with TemporaryDirectory(dir=folder) as scratch:
        histories = fetch(site, audit, period, Path(scratch))
        found, rest = small_tables(histories, period), tables.Spool(Path(scratch, "@"))
        for table, rows in found.items():
            rest.add(table, [row.values() for row in rows])
        spools = [rest, *(spool for history in histories.values() for spool in history.spools)]
        tables.write(folder, spools)
    summary = summarize(site, audit, period, histories, found)
    texts = {
        PAGE: page.html(summary, audit, found, spools),
        "evidence.json": json.dumps(summary, indent=2) + "\n",
        "audit.html": reports.html(audit),
        "audit.json": json.dumps(audit, indent=2) + "\n",
        "site.toml": site_copy.without_secrets(site_file, audit["site"]["sha256"]),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    return summary
