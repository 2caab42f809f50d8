"""A small valid site, for tests to edit."""

from pathlib import Path

from sendless.site.load import parse_site

DIGEST = "ab" * 32
PINS = f"""
[gog.builds.x86_64]
enrol = {{ source = "artifacts/gog-enrol", sha256 = "{DIGEST}" }}
read = {{ source = "artifacts/gog-read", sha256 = "{DIGEST}" }}
draft = {{ source = "https://files.example.com/gog", sha256 = "{DIGEST}", profile = "agent-safe" }}
"""
SITE = f"""format = 1

[vault]
mount = "secret"

[gog]
version = "0.37.0"
{PINS}
[mailboxes.team]
account = "ops@example.com"
lanes = ["read", "draft"]

[agents.assistant]
user = "openclaw"
mailboxes = ["team"]
tools = "mail-only"
openclaw = {{ command = "/usr/bin/openclaw", settings = "assistant.json5" }}

[[agents.assistant.rules]]
effect = "allow"
actions = ["search", "read", "draft"]

[hosts.mail1]
address = "mail1.example.com"
agents = ["assistant"]
"""


def edited(*replacements, text=SITE):
    """The sample with each old text replaced by the new one that follows it."""
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def site(*replacements, folder=Path("/srv/site")):
    return parse_site(edited(*replacements), folder / "site.toml")
