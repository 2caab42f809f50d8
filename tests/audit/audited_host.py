"""A host with one of everything that the audit examines, except a gateway."""

import json
from tempfile import NamedTemporaryFile

from sendless.artifacts.gog.download import digest_of
from sendless.credentials.certificate import KeyPair
from sendless.host.common.operations import SCOPES
from sendless.lab import files, network
from sendless.site import layout
from tests.host.policy.rules import rule
from tests.lab.fixtures import SiteHost
from tests.workflows.hosts import drafts_a_reply, edited, hosts_in, succeeded
from tests.workflows.secrets import client_of

MAILBOX = "audit"
PAGE_NAME = "page.example.com"
DEFAULT_GMAIL_SETTINGS = {
    "autoForwarding": {"enabled": False},
    "filters": [],
    "vacation": {"enableAutoReply": False},
}


def findings(controls):
    return [(x["id"], x["observed"]) for x in controls if x["outcome"] not in ("pass", "not_applicable")]


def store_certificate(host, name=PAGE_NAME):
    pair = KeyPair.self_signed(name)
    with NamedTemporaryFile("w") as file:
        print(pair.key_pem, pair.chain_pem, sep="", file=file, flush=True)
        succeeded(host.sendless("certificate", host.name, file.name))


def without_page(site):
    for host in site["hosts"].values():
        del host["page"]
    for agent in site["agents"].values():
        agent.pop("owners", None)


class AuditedHost(SiteHost):
    @classmethod
    def provision(cls, lab, new_host):
        def edit(site):
            remote = {"url": f"https://{network.address(host.number)}:8443", "allow_from": ["192.0.2.0/24"]}
            local = site["agents"]["assistant"]
            site["agents"]["far"] = local | {"user": "far", "remote": remote}
            local |= {"approvers": ["alice"], "rules": [*local["rules"], rule("ask", "send")]}
            local["notify"] = ["/usr/bin/logger", "--tag=pager", "{text}"]
            local |= {"network": "closed", "allow_hosts": ["example.org"]}
            local["owners"] = ["dana", "erin", "finn"]
            site["hosts"][host.name]["agents"].append("far")
            site["hosts"][host.name]["page"] = {
                "url": f"https://{PAGE_NAME}:9443",
                "allow_from": ["192.0.2.0/24"],
            }

        lab.add_mailbox(MAILBOX)
        bare = new_host(mailbox=MAILBOX, lanes=("read", "draft", "send"))
        host = cls(lab, bare._host, bare.site)
        host.exec("useradd", "--create-home", "--shell=/bin/bash", "alice", check=True)
        host.exec(
            "install", "--mode=700", "/dev/stdin", "/root/stock", input=host.build("stock").read_bytes()
        )
        edited(host, edit).rename(host.site)
        succeeded(host.sendless("connect", "far"))
        store_certificate(host)
        succeeded(host.sendless("apply"))
        succeeded(host.sendless("invite", "dana", "--expires=1d"))
        assert drafts_a_reply(lab, host, "audit")
        host.clean_site = host.site.read_text()
        host.save("clean")
        return host

    def reset(self):
        self.site.write_text(self.clean_site)
        self.lab.google.configure(self.lanes["read"].account, **DEFAULT_GMAIL_SETTINGS)
        self.restore("clean")

    def verify(self, *options):
        return hosts_in(self.sendless("verify", "--json", *options))[self.name]["controls"]

    def build(self, kind):
        return self.lab.directory / files.ARTIFACTS / f"gog-{kind}"

    def pin(self, kind, build_kind, **more):
        """Pin and install the wrong build without `apply`, which would refuse it."""

        def edit(site):
            [pins] = site["gog"]["builds"].values()
            pins[kind] = {"source": str(build), "sha256": digest_of(build), **more}

        build = self.build(build_kind)
        edited(self, edit).rename(self.site)
        path = f"{layout.GOG_SEND if kind == 'send' else layout.GOG}/gog-{kind}-{digest_of(build)[:12]}"
        group = layout.GOG_SEND_GROUP if kind == "send" else layout.GOG_GROUP
        self.exec("install", "-m750", "-g", group, "/dev/stdin", path, input=build.read_bytes(), check=True)

    def open_network(self, agent):
        edited(self, lambda site: site["agents"][agent].update(network="open")).rename(self.site)

    def drop_page(self):
        edited(self, without_page).rename(self.site)

    def give_token(self, kind, scopes_of):
        """Give a lane a token with another lane's scopes, or an invalid token if `scopes_of` is None."""
        lane = self.lanes[kind]
        client = client_of(self.lab, lane)
        token = scopes_of and self.lab.google.issue_token(
            client["client_id"], lane.account, SCOPES[scopes_of]
        )
        secret = {key: client[key] for key in ("client_id", "client_secret")} | {
            "refresh_token": token or "1//dead"
        }
        self.exec("systemd-creds", "encrypt", "--name=google", "-", lane.credential, input=json.dumps(secret))
        self.exec("systemctl", "restart", lane.service, check=True)
