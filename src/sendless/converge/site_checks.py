"""What can be refused from the site's own files, before any host is contacted."""

from collections.abc import Sequence

from sendless.artifacts.gog.requirements import needed_builds, require_pins
from sendless.openclaw.config import direct_config, routing_for
from sendless.openclaw.owners_chat import check_chat
from sendless.site.layout import Agent, agents_on
from sendless.site.model import Site


def check_site(site: Site, hosts: Sequence[str]) -> None:
    for agent in (agent for host in hosts for agent in agents_on(site, host)):
        check_settings(agent)
    require_pins(site, needed_builds(site, hosts))


def check_settings(agent: Agent) -> None:
    if agent.settings.openclaw:
        direct_config(agent)
        check_chat(agent)
        routing_for(agent)
