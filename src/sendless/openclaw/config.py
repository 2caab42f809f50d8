"""Build an agent's OpenClaw config from the operator's settings and the policy."""

import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import json5

from sendless.errors import BadInput
from sendless.openclaw import policy
from sendless.openclaw.compliance import Violation, lookup, violations
from sendless.openclaw.policy import Config
from sendless.openclaw.routing import Routing, route
from sendless.openclaw.unmet_needs import unmet_needs
from sendless.site import layout
from sendless.site.text import read_text

MAX_SETTINGS_CHARS = 64 * 1024  # the JSON5 parser takes seconds on more


def config_for(agent: layout.Agent, home: str) -> Config:
    """The whole config of an agent that has an `openclaw` table. It reads nothing but the settings file."""
    return policy.deep_merge(direct_config(agent, home), routing_for(agent).overrides)


def routing_for(agent: layout.Agent) -> Routing:
    """What goes through the agent's egress service. It refuses settings that need more than that gives."""
    if not (agent.egress and agent.settings.openclaw):
        return Routing()
    config = direct_config(agent)
    routing = route(config, agent)
    _refuse(unmet_needs(config, agent, routing), agent)
    return routing


def direct_config(agent: layout.Agent, home: str = "/nonexistent") -> Config:
    """With each provider and channel still at its own URL. No refusal depends on the home."""
    assert agent.settings.openclaw
    if not agent.tools:
        raise BadInput(
            f"agents.{agent.name}.rules",
            "No rule gives this agent a tool that its mailboxes' lanes can serve.",
            'Allow an action, such as "search".',
        )
    path = agent.settings.openclaw.settings
    config = merge_with_policy(read_settings(path) if path else {}, agent, home)
    _refuse(violations(config, agent), agent)
    return config


def _refuse(found: Iterable[Violation], agent: layout.Agent) -> None:
    assert agent.settings.openclaw
    place = agent.settings.openclaw.settings or f"agents.{agent.name}.openclaw"
    for violation in found:
        raise BadInput(f"{place}: {violation.key}", violation.cause, violation.next_step)


def merge_with_policy(settings: Config, agent: layout.Agent, home: str) -> Config:
    """A setting that contradicts the policy is kept, so that it is later refused and not silently dropped."""
    config = policy.deep_merge(policy.default_settings(agent, home), policy.fixed_settings(agent), settings)
    derived: Config = {}
    if isinstance(providers := lookup(config, "models", "providers"), dict) and providers:
        # "replace" keeps a models.json in the agent's own state from redirecting these providers.
        pinned = {name: {"agentRuntime": policy.RUNTIME} for name in providers}
        derived["models"] = {"mode": "replace", "providers": pinned}
    if not lookup(config, "plugins", "allow"):
        derived["plugins"] = {"enabled": False}
    config = policy.deep_merge(derived, config)
    if isinstance(tools := config["tools"], dict) and isinstance(extra := tools.get("deny", []), list):
        required = policy.DENIED_TOOLS[agent.settings.tools]
        tools["deny"] = [*required, *(name for name in extra if name not in required)]
    return config


def read_settings(path: Path) -> Config:
    text = read_text(path, "Create it, or correct the agent's openclaw.settings in the site file.")
    if len(text) > MAX_SETTINGS_CHARS:
        raise BadInput(path, "This is larger than the limit of 64 KiB.", "Move long text into the workspace.")
    try:
        settings = json.loads(_as_json(text))
    except RecursionError:
        raise BadInput(path, "This is nested too deeply.", "Check that it is the right file.") from None
    except ValueError as error:
        detail = str(error).replace("<string>:", "line ").rstrip(".")
        raise BadInput(path, f"This is not valid JSON5: {detail}.", "Correct it.") from None
    if not isinstance(settings, dict):
        raise BadInput(path, "This is not a table of settings.", "Put the settings between { and }.")
    return settings


@lru_cache(maxsize=256)
def _as_json(text: str) -> str:
    """This refuses NaN, and makes the order of keys immaterial."""
    return json.dumps(json5.loads(text, allow_duplicate_keys=False), allow_nan=False, sort_keys=True)
