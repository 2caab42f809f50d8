"""The model of page.json."""

from sendless.host.policy.model import Policy, StrictModel

TLS_CREDENTIAL = "tls"  # the key and then the chain, in PEM


class AgentConfig(StrictModel):
    name: str
    owners: tuple[str, ...]
    timezone: str
    accounts: dict[str, str]  # by mailbox
    shared: tuple[str, ...]  # the mailboxes in which some mail is not this agent's
    can_send: bool  # whether any has a send lane
    has_routines: bool
    is_closed: bool
    policy: Policy
    review_socket: str
    activity_socket: str

    @property
    def title(self) -> str:
        return self.name.capitalize()


class PageConfig(StrictModel):
    url: str
    behind_proxy: bool
    state: str
    renderer: str  # its socket
    helper: str  # likewise
    agents: tuple[AgentConfig, ...]

    @property
    def owners(self) -> set[str]:
        return {owner for agent in self.agents for owner in agent.owners}
