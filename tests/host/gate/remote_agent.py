"""A gate host with three agents on one mailbox, and a second machine set up from what `connect` prints."""

import json
import re
import shlex
from dataclasses import dataclass

import tomlkit

from sendless.lab import network
from sendless.lab.files import agent_table
from tests.host.gate.running import answer_in

PORTS = {"sales": 8443, "billing": 8444}  # the remote agents; `support` is on the gate's host
MCP_HEADERS = "-H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream'"


def configure_three_agents(host, mailbox, identities):
    """Rewrite the host's site."""
    site = tomlkit.parse(host.site.read_text()).unwrap()
    site["agents"] = {name: agent_table(mailbox, False) | {"user": name} for name in (*PORTS, "support")}
    for name, port in PORTS.items():
        url = f"https://{network.address(host.number)}:{port}"
        site["agents"][name] |= {"tools": "general", "remote": {"url": url}}
    for name, address in identities.items():
        site["agents"][name]["identities"] = [address]
    site["mailboxes"][mailbox]["catch_all"] = True
    site["hosts"][host.name]["agents"] = list(site["agents"])
    host.site.write_text(tomlkit.dumps(site))


@dataclass(frozen=True)
class ConnectOutput:
    """The parts of `connect`'s text that a person would copy."""

    text: str

    def extract(self, pattern):
        return re.search(pattern, self.text, re.MULTILINE | re.DOTALL)[1]

    @property
    def url(self):
        return self.extract(r"^URL +(\S+)")

    @property
    def token_path(self):
        return self.extract(r"^Token +vault kv get -mount=secret -field=token (\S+)")

    @property
    def certificate(self):
        return self.extract(r"save this as (\S+):"), self.extract(r"(-----BEGIN.*END CERTIFICATE-----\n)")

    @property
    def environment(self):
        return "".join(re.findall(r"^[A-Z_]+=.*\n", self.text, re.MULTILINE))

    @property
    def openclaw(self):
        return json.loads(self.extract(r"openclaw\.json:\s+(\{.*?^\})"))


class RemoteAgent:
    """An agent's user on the second machine, with curl for a client."""

    def __init__(self, lab, machine, name, printed):
        self._lab, self.machine, self.name, self.printed = lab, machine, name, printed
        self.home = f"/home/{name}"
        self.origin = printed.url.removesuffix("/mcp")
        machine.exec("useradd", "--create-home", name, check=True)
        path, pem = printed.certificate
        machine.exec("tee", path, input=pem, check=True)
        self.load_token()

    def load_token(self):
        self.token = self._lab.vault.get(self.printed.token_path)["token"]
        self.put("env", self.printed.environment.replace("<the token>", self.token).encode())

    def put(self, name, data):
        command = ("sh", "-c", 'umask 077; cat > "$0"', f"{self.home}/{name}")
        self.machine.exec(*command, user=self.name, input=data, check=True)

    def get(self, name):
        return self.machine.exec("cat", f"{self.home}/{name}", input=b"", check=True).stdout

    def shell(self, command, **options):
        return self.machine.exec("sh", "-c", f"cd; set -a; . ./env; {command}", user=self.name, **options)

    def curl(self, arguments, token=None):
        """The status and body. The status is 0 if there was no answer."""
        self.put("header", f"Authorization: Bearer {token or self.token}".encode())
        trust = '--cacert "$SENDLESS_CERT" -H @header'
        body, _, status = self.shell(
            f"curl -sS {trust} -w '\\n%{{http_code}}' {arguments}"
        ).stdout.rpartition("\n")
        return int(status), body

    def post(self, method, params=None, token=None, options=""):
        request = shlex.quote(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}})
        )
        return self.curl(f"{options} {MCP_HEADERS} --data-binary {request} {self.printed.url}", token)

    def call(self, tool, /, **arguments):
        status, body = self.post("tools/call", {"name": tool, "arguments": arguments})
        assert status == 200, body
        return answer_in(json.loads(body))

    def command_of(self, tool):
        """The shell command that the tool's description gives the model."""
        tools = json.loads(self.post("tools/list")[1])["result"]["tools"]
        [description] = [each["description"] for each in tools if each["name"] == tool]
        return re.search(r"`([^`]*curl [^`]*)`", description)[1]

    def upload(self, name):
        return self.shell(self.command_of("create_draft").replace("FILE", name))

    def download(self, url, name):
        return self.shell(self.command_of("get_attachment").replace("FILE URL", f"{name} {url}"))
