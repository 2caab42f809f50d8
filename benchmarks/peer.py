"""Ansible at its best, laying down what the kit's roles describe.

It has stock modules, pipelining and ControlPersist, and gathers no facts. It is spared all that it can be:
files come rendered, secrets come as variables, and the kit's code and libraries come as one archive. It does
not probe a build, prove a credential or compare one that is already there.
"""

import json
import platform
import re
import sys
import tarfile
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from benchmarks.measure import run
from benchmarks.site import Fleet
from sendless import roles
from sendless.artifacts.wheels import wheels_for
from sendless.converge import resources as r
from sendless.converge.deploy_inputs import gather_inputs
from sendless.host.common.lane_config import CREDENTIAL_NAME
from sendless.host.root.apply import vendor
from sendless.site import layout
from sendless.site.load import load_site

PYTHON, ARCHIVE = "3.11", "/var/cache/kit.tar"


def each(kind, module):
    return {module: "{{ item }}", "loop": f"{{{{ {kind} }}}}"}


TASKS = [
    {
        "command": {
            "cmd": "sh -c 'apt-get update && apt-get install -y --no-install-recommends acl nftables'",
            "creates": "/usr/sbin/nft",
        }
    },
    each("unix_groups", "group"),
    each("users", "user"),
    each("directories", "file"),
    {"copy": {"src": "{{ archive }}", "dest": ARCHIVE}},
    {"unarchive": {"src": ARCHIVE, "dest": "/", "remote_src": True}},
    each("files", "copy"),
    {
        "command": {
            "argv": "{{ item.argv }}",
            "stdin": "{{ item.stdin | default(omit) }}",
            "stdin_add_newline": False,
            "creates": "{{ item.creates }}",
        },
        "loop": "{{ commands }}",
        "no_log": True,
    },
    each("units", "systemd_service"),
]


class Ansible:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self.folder = fleet, fleet.site.with_suffix(".ansible")
        self.folder.mkdir(exist_ok=True)
        site = load_site(fleet.site)
        self.inputs = gather_inputs(site, tuple(site.hosts))
        found = layout.Platform(platform.machine(), PYTHON, {})
        described = {name: roles.describe(layout.Target(site, name, found)) for name in site.hosts}
        shared = {"archive": str(self._archive(next(iter(described.values()))))}
        hosts = {name: self._variables(name, resources) for name, resources in described.items()}
        (self.folder / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts, "vars": shared}}))
        play = {"hosts": "all", "gather_facts": False, "become": True, "tasks": TASKS}
        (self.folder / "play.json").write_text(json.dumps([play]))

    def plain(self) -> str:
        return self._play({})

    def mitogen(self) -> str:
        plugins = Path(find_spec("ansible_mitogen").origin).parent / "plugins/strategy"
        return self._play({"ANSIBLE_STRATEGY_PLUGINS": str(plugins), "ANSIBLE_STRATEGY": "mitogen_linear"})

    def settle(self) -> None:
        """Give it its archive on hosts that the kit provisioned, until it has nothing left to change."""
        self.mitogen()
        self.fleet.apply()
        if re.search(r"changed=[1-9]", recap := self.mitogen()):
            raise SystemExit(f"Ansible still finds something to change:\n{recap}")

    def _play(self, strategy: dict[str, str]) -> str:
        lab = self.fleet.lab
        settings = {
            "ANSIBLE_PIPELINING": "1",
            "ANSIBLE_FORKS": "50",
            "ANSIBLE_TIMEOUT": "120",  # Twenty hosts on two shared cores outlast its 10 s to connect.
            "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
            "ANSIBLE_SSH_ARGS": f"-F {lab.ssh_config} -o ControlMaster=auto -o ControlPersist=60s",
            "ANSIBLE_HOME": str(self.folder),
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(self.folder),
            "LC_ALL": "C.UTF-8",
        }
        playbook = Path(sys.executable).with_name("ansible-playbook")
        files = (f"--inventory={self.folder}/hosts.json", self.folder / "play.json")
        return run(playbook, *files, env=lab.env | settings | strategy)

    def _archive(self, resources) -> Path:
        root = self.folder / "root"
        for resource in resources:
            if isinstance(resource, r.File) and _in_archive(resource):
                _write(root / resource.path[1:], resource.content.encode())
        for wheel in wheels_for(PYTHON, platform.machine(), has_page=False):
            _write(root / layout.WHEELS[1:] / wheel.name, wheel.read_bytes())
        if not (root / layout.VENDOR[1:]).exists():
            vendor.unpack(root / layout.WHEELS[1:], root / layout.VENDOR[1:])
        with tarfile.open(self.folder / "kit.tar", "w") as archive:
            for tree in (layout.LIB, layout.WHEELS, layout.VENDOR):
                archive.add(root / tree[1:], tree[1:])
        return self.folder / "kit.tar"

    def _variables(self, host: str, resources) -> dict[str, list]:
        lists = {kind: [] for kind in ("unix_groups", "users", "directories", "files", "commands", "units")}
        for resource in resources:
            if not _in_archive(resource) and (item := self._item(host, resource)):
                lists[item[0]].append(item[1])
            if isinstance(resource, r.StoreMarker):
                lists["files"].append(self._empty_store(resource.store))
        return lists

    def _empty_store(self, store) -> dict:
        if not (source := self.folder / store.schema.file).exists():
            store.schema.create(source)
        place = {"owner": store.user, "group": store.user, "mode": "0600"}
        return {"src": str(source), "dest": str(store.path), "force": False, **place}

    def _item(self, host: str, resource) -> tuple[str, dict] | None:
        if isinstance(resource, r.Node):
            place = {"owner": resource.owner, "group": resource.group, "mode": f"{resource.mode:05o}"}
        match resource:
            case r.Group():
                return "unix_groups", {"name": resource.name, "system": True}
            case r.User(name, home, groups):
                locked = {"shell": layout.NOLOGIN, "password": "!", "system": True, "create_home": False}
                return "users", {"name": name, "home": home, "group": name, "groups": groups, **locked}
            case r.Directory():
                return "directories", {"path": resource.path, "state": "directory", **place}
            case r.File():
                source = _write(self.folder / host / resource.path[1:], resource.content.encode())
                return "files", {"src": str(source), "dest": resource.path, **place}
            case r.StoreMarker():
                return "files", {"content": "", "dest": resource.path, **place}
            case r.GogBuild():
                source = self.inputs.builds[platform.machine(), resource.build.kind]
                return "files", {"src": str(source), "dest": resource.path, **place}
            case r.LaneCredential(path=path):
                secret = json.dumps(asdict(self.inputs.lanes[resource.lane.name]), sort_keys=True)
                encrypt = (
                    f"umask 077; systemd-creds encrypt --with-key=host --name={CREDENTIAL_NAME} - {path}"
                )
                return "commands", {"argv": ["sh", "-c", encrypt], "stdin": secret, "creates": path}
            case r.Confinement(user):
                done = f"/var/cache/confined-{user}"
                confine = f"{layout.BIN}/sendless-confine {user} && touch {done}"
                return "commands", {"argv": ["sh", "-c", confine], "creates": done}
            case r.Unit():
                return "units", {"name": resource.name, "enabled": True, "state": "started"}
        return None


def _in_archive(resource) -> bool:
    return isinstance(resource, r.Node) and resource.path.startswith((layout.LIB, layout.WHEELS))


def _write(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
