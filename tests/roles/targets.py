"""Hosts to describe, with no host behind them."""

from pathlib import Path

from sendless.site.layout import Platform, Target
from sendless.site.load import parse_site
from tests.site.sample import DIGEST, edited, site

PLATFORM = Platform("x86_64", "3.11", {})
SAMPLE = (Path(__file__).parents[1] / "samples/site-1.toml").read_text()
SETTINGS = """{models: {providers: {hosted: {
    baseUrl: "https://llm.example.com/v1", models: [{id: "m"}],
    apiKey: {source: "env", provider: "default", id: "MODEL_KEY"},
}}}}"""


def target_with_no_extras(folder):
    (folder / "assistant.json5").write_text("{}")
    return Target(site(folder=folder), "mail1", PLATFORM)


def target_with_every_service(folder):
    (folder / "assistant.json5").write_text(SETTINGS)
    pins = "".join(
        f'{kind} = {{ source = "{kind}", sha256 = "{DIGEST}" }}\n' for kind in ("organize", "send")
    )
    text = edited("[gog.builds.x86_64]\n", f"[gog.builds.x86_64]\n{pins}", text=SAMPLE)
    return Target(parse_site(text, folder / "site.toml"), "mail1", PLATFORM)
