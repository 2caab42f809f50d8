"""Runs one set of gog builds against the stand-in for Google."""

import json
import os
import subprocess
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import EmailMessage

from sendless.host.common.operations import SCOPES
from sendless.lab.google.wire import decode

ACCOUNT = "ops@example.com"
PASSPHRASE = "correct horse"
DRAFT = ("gmail", "drafts", "create", "--to=buyer@example.org", "--subject=Offer", "--body=Hello")
SEND = ("gmail", "send", *DRAFT[3:])


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.code == 0, self.stderr
        return json.loads(self.stdout)

    def failed(self, code, text=""):
        return (self.code, self.stdout) == (code, "") and text in self.stderr


class Gog:
    def __init__(self, builds, google, folder):
        self.builds, self.google, self.folder = builds, google, folder
        self.home = folder / "home"
        self.legacy = builds.version.startswith("0.34.")
        self.client = google.add_client()
        self.client_id = self.client["installed"]["client_id"]
        self.mailbox = google.mailbox(ACCOUNT)

    def __call__(self, build, *args, stdin="", **variables):
        """Runs by descriptor and with no inherited variable, as a lane does."""
        keyring = {"GOG_KEYRING_BACKEND": "file", "GOG_KEYRING_PASSWORD": PASSPHRASE}
        env = self.google.env | keyring | {"GOG_HOME": str(self.home)} | variables
        descriptor = os.open(self.builds[build], os.O_RDONLY)
        try:
            result = subprocess.run(
                ["gog", "--json", "--no-input", f"--account={ACCOUNT}", "--client=team", *args],
                executable=f"/proc/self/fd/{descriptor}",
                pass_fds=[descriptor],
                env={name: value for name, value in env.items() if value is not None},
                input=stdin.encode(),
                capture_output=True,
                timeout=120,
            )
        finally:
            os.close(descriptor)
        return Result(result.returncode, result.stdout.decode(), result.stderr.decode())

    def load_client(self, client=None):
        return self("enrol", "auth", "credentials", "set", "-", stdin=json.dumps(client or self.client))

    def load_token(self, token):
        document = json.dumps({"email": ACCOUNT, "refresh_token": token})
        return self("enrol", "auth", "tokens", "import", "-", stdin=document)

    def enrol(self, lane):
        """Load a token with that lane's scopes, and return it."""
        token = self.google.issue_token(self.client_id, ACCOUNT, SCOPES[lane])
        assert self.load_client().json["saved"]
        assert self.load_token(token).json["imported"]
        return token

    def file(self, name, content):
        (self.folder / name).write_bytes(content)
        return str(self.folder / name)

    def receive(self, subject="Invoice", body="Please pay.", attachment=None, **headers):
        mail = EmailMessage()
        defaults = {
            "From": "Billing <billing@example.org>",
            "To": ACCOUNT,
            "Subject": subject,
            "Date": "Tue, 01 Sep 2026 10:00:00 +0200",
            "Message_ID": f"<{len(self.mailbox.messages)}@example.org>",
        }
        for name, value in (defaults | headers).items():
            mail[name.replace("_", "-")] = value
        mail.set_content(body)
        if attachment:
            mail.add_attachment(attachment, maintype="application", subtype="pdf", filename="März.pdf")
        return self.google.deliver(ACCOUNT, mail.as_bytes())

    def stored(self, folder):
        """The parsed messages in "drafts" or "sent"."""
        items = self.google.mail(ACCOUNT)[folder]
        return [message_from_bytes(decode(item["raw"]), policy=policy.default) for item in items]

    def statuses(self, method, path_suffix):
        log = self.google.requests()
        return [
            each["status"] for each in log if each["method"] == method and each["path"].endswith(path_suffix)
        ]
