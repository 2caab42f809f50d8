"""What the site says of an agent's network, in the words that every report uses."""

from urllib.parse import urlsplit

from sendless.openclaw.config import routing_for
from sendless.site.layout import Agent


def network_summary(agent: Agent) -> str:
    settings = agent.settings
    if settings.is_closed:
        ways = [f"{x['title']} ({x['detail']})" for x in destinations(agent)]
        return f"closed, except for {'; '.join(ways)}" if ways else "closed, with no way out"
    if settings.remote:
        return "open, because it runs on another machine"
    return f"open, because {'the site says so' if settings.network else 'the kit does not run its client'}"


def destinations(agent: Agent) -> list[dict[str, str]]:
    """Where its egress service leads."""
    found = []
    for route in routing_for(agent).routes.values():
        endpoint, allowed = route.endpoint, ", ".join(route.allowed or ())
        if endpoint.api == "telegram":
            found.append(("chats", f"Telegram bot {endpoint.name}", f"chats {allowed or 'none'}"))
        else:
            found.append(("model", f"Model {endpoint.name}", urlsplit(endpoint.url).hostname or ""))
    found += [("host", host, "in allow_hosts") for host in agent.settings.allow_hosts]
    return [{"kind": kind, "title": title, "detail": detail} for kind, title, detail in found]


def gateway_keys(agent: Agent) -> list[str]:
    """The variables of the keys that stay with its gateway."""
    secrets = agent.settings.openclaw.secrets if agent.settings.openclaw else ()
    return sorted(set(secrets) - routing_for(agent).variables)
