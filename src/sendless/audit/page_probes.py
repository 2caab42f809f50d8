"""What the audit asks the page as a stranger. They are few, since one address gets 60 requests a minute."""

from sendless.host.common.invitations import PREFIX
from sendless.host.root.audit.scope import PageProbe
from sendless.site.layout import Page

OTHER_ORIGIN = "https://audit.invalid"
UNSIGNED = f"token={PREFIX}{'0' * 32}&name=audit&answer=%7B%7D"


def page_probes(page: Page) -> list[PageProbe]:
    """None could decide, pause or send, even if the page let it through."""
    url, agent = page.settings.url, page.agents[0].name
    return [
        PageProbe("a look at what is waiting", 401, "GET", "/"),
        PageProbe(f"a look at the activity of {agent}", 401, "GET", f"/agents/{agent}/activity"),
        # From the page's own origin, anyone is given this challenge.
        PageProbe("a POST from another site", 403, "POST", "/sign-in/challenge", OTHER_ORIGIN),
        PageProbe("a made-up invitation", 403, "POST", "/enrol/challenge", url, UNSIGNED),
        PageProbe("an unsigned enrolment", 403, "POST", "/enrol", url, UNSIGNED),
    ]
