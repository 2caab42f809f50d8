"""Runs the procedures in docs/operations.md against a lab host."""

import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/operations.md"
# The browser that `authorize` opens. It signs in and gives consent.
BROWSER = """#!{python}
import sys, urllib.request
from pathlib import Path
from sendless.lab.api import Lab
redirect = Lab.open(Path({lab!r})).google.consent(sys.argv[1], {account!r})
urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open(redirect)
"""


def procedures():
    """The shell commands under each heading that has any."""
    sections = re.split(r"^#+ (.*)\n", PAGE.read_text(), flags=re.MULTILINE)[1:]
    blocks = (re.findall(r"```sh\n(.*?)```", text, re.DOTALL) for text in sections[1::2])
    return {heading: "".join(found) for heading, found in zip(sections[::2], blocks, strict=True) if found}


def follow(heading, host, env=None, site=None, input=""):
    """Uses this host's name and mailbox for the page's, and adds --yes where a command would prompt."""
    lab, lane = host.lab, host.lanes["read"]
    browser = lab.directory / f"{host.name}-browser"
    browser.write_text(BROWSER.format(python=sys.executable, lab=str(lab.directory), account=lane.account))
    browser.chmod(0o755)
    script = re.sub(r"\bmail1\b", host.name, re.sub(r"\bteam\b", lane.mailbox, procedures()[heading]))
    script = re.sub(r"^(sendless (?:revoke|remove)[^#\n]*)", r"\1 --yes ", script, flags=re.MULTILINE)
    settings = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "SENDLESS_SITE": str(site or host.site),
        "BROWSER": f"{browser} %s &",
    }
    command, env = ["bash", "-ec", script], lab.google_env | settings | (env or {})
    return subprocess.run(command, cwd=lab.directory, env=env, input=input, capture_output=True, text=True)
