"""What the egress service adds to a model's stream, its memory, and how soon it refuses too much."""

import json
from pathlib import Path

from benchmarks.measure import row
from sendless.lab import files
from sendless.lab.api import MODEL_KEY
from sendless.lab.model import KEY_NAME, call, say
from sendless.openclaw.policy import secret_ref
from sendless.site import layout
from sendless.site.load import load_site

PROVIDER = {
    "baseUrl": "https://api.anthropic.com",
    "api": "anthropic-messages",
    "apiKey": secret_ref(KEY_NAME),
    "models": [{"id": "claude-sonnet-5", "name": "Claude"}],
}
SETTINGS = {
    "models": {"providers": {"anthropic": PROVIDER}},
    "agents": {"defaults": {"model": {"primary": "anthropic/claude-sonnet-5"}}},
    "plugins": {"allow": ["anthropic"]},
}
LETTER = "Hello, we would like a quote for twelve chairs, delivered by Friday. Grüße.\n" * 50
EXCHANGE = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "mail__read", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": LETTER}]},
]


def egress(lab):
    host = lab.add_host(with_openclaw=True)
    try:
        (lab.directory / files.SETTINGS).write_text(json.dumps(SETTINGS))
        site = lab.write_site(host, with_openclaw=True)
        assert (done := lab.sendless("apply", site=site)).returncode == 0, done.stderr
        lab.model.script(call("mail__search", query="in:inbox"), say("Nothing new."))
        lab.turn(host.name, "Anything new?", site)
        real = max(lab.model.requests(), key=lambda request: len(str(request)))
        lab.model.script(say("Hello."))
        service = layout.agents_on(load_site(site), host.name)[0].egress
        task = {
            "authority": service.authority,
            "unit": service.service,
            "key": lab.vault.get(MODEL_KEY)["value"],
            "bodies": [real, real | {"messages": real["messages"] + EXCHANGE * 100}],
        }
        script = Path(__file__).with_name("egress_on_host.py").read_text()
        for work, result in json.loads(
            host.exec("python3", "-c", script, input=json.dumps(task), check=True).stdout
        ):
            row(work, result)
    finally:
        lab.remove_host(host.name)
