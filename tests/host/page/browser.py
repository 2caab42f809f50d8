"""Real Chromium, with a virtual authenticator in each device."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
AUTHENTICATOR = {
    "protocol": "ctap2",
    "transport": "internal",
    "hasResidentKey": True,
    "hasUserVerification": True,
    "isUserVerified": True,
}


@contextmanager
def chromium(*flags, resolving=()):
    """No name resolves but localhost and those in `resolving`, which lead to loopback."""
    rules = [*(f"MAP {name} 127.0.0.1" for name in ("localhost", *resolving)), "MAP * ~NOTFOUND"]
    quiet = [f"--host-resolver-rules={', '.join(rules)}", "--no-proxy-server", "--disable-quic"]
    program = shutil.which("chromium")
    assert program, "These tests need Debian's chromium. `scripts/setup` installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*quiet, *flags])


class Device:
    """One browser profile. It notes every request that it makes, and every complaint in its console."""

    def __init__(self, browser, **options):
        self.context = browser.new_context(**{"viewport": PHONE, **options})
        self.context.set_default_timeout(30_000)
        self.requested, self.complaints = [], []
        self.context.on("request", lambda request: self.requested.append(request.url))
        self.context.on("console", lambda message: self.complaints.append(message.text))
        self.page, self._devtools, self._authenticator = self._new_tab()

    def _new_tab(self):
        page = self.context.new_page()
        devtools = self.context.new_cdp_session(page)
        devtools.send("WebAuthn.enable")
        return page, devtools, devtools.send("WebAuthn.addVirtualAuthenticator", {"options": AUTHENTICATOR})

    def second_tab(self):
        """A virtual authenticator belongs to one tab, so this one gets a copy of the passkeys."""
        page, devtools, authenticator = self._new_tab()
        for credential in self.authenticator("getCredentials")["credentials"]:
            copy = credential | {"signCount": credential["signCount"] + 10}
            devtools.send("WebAuthn.addCredential", {**authenticator, "credential": copy})
        return page

    def authenticator(self, command, **parameters):
        return self._devtools.send(f"WebAuthn.{command}", self._authenticator | parameters)

    def enrol(self, invitation, name="Phone"):
        self.page.goto(invitation)
        self.page.get_by_label("A name for this device").fill(name)
        self.press("Create a passkey")

    def press(self, name):
        """And wait for the next screen."""
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name).click()

    def follow(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=name).first.click()

    @property
    def title(self):
        return self.page.locator("h1").inner_text()

    @property
    def text(self):
        return self.page.locator("main").inner_text()
