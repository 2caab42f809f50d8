from sendless.site.layout import agents_on
from tests.site.sample import site


def agent_with(folder, settings="{}", *replacements, mode="mail-only"):
    """The sample site's agent, with these OpenClaw settings and one secret, MODEL_KEY, if they use it."""
    (folder / "assistant.json5").write_bytes(settings.encode())
    secrets = ("settings =", 'secrets = ["MODEL_KEY"], settings =') if "MODEL_KEY" in settings else ()
    return agents_on(site("mail-only", mode, *secrets, *replacements, folder=folder), "mail1")[0]
