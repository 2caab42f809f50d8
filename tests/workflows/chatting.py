"""Talk to an agent that has the example's settings, as its owner does."""

import json
import secrets
from pathlib import Path

from sendless import inventories
from sendless.lab.model import say
from sendless.lab.processes import wait_until

EXAMPLE, OWNER = Path(inventories.__file__).with_name("assistant.json5"), 123456789


def chat(lab, *script, send=None, gave_up=lambda: False):
    """The owner writes to the bot. Returns what the bot then sent, once that has the script's last words."""
    before, (*steps, last) = len(lab.telegram.calls()), script
    lab.model.script(*steps, say(f"{(mark := f'Reply{secrets.token_hex(4)}')} {last}"))
    (send or lab.telegram.write)(OWNER, "Go on")

    def sent():
        return json.dumps([x for x in lab.telegram.calls()[before:] if x["method"] != "getUpdates"])

    assert wait_until(lambda: mark in sent() or gave_up(), 200, pause=0.2), sent()
    return sent()
