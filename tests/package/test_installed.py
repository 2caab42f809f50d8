"""The kit as users get it: installed in an environment of its own, outside the checkout."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.package.public_names import RELEASED

REPOSITORY = Path(__file__).parents[2]
TEAM_INVENTORY = """
from sendless.inventories.inventory import sendless_hosts as mail_hosts
"""
TEAM_DEPLOY = """
from pyinfra.operations import files

from roles import motd
from sendless import roles
from sendless.converge.operations import this_host

files.line(path="/etc/motd", line=motd.TEXT, _sudo=True)
"""
PROVISION_DEPLOY = """
from sendless.converge.operations import this_host
from sendless.deploys.provision import provision

provision(this_host())
"""


def run(*argv, cwd, env=None):
    done = subprocess.run(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a git repository with a copy of the working tree."""
    folder = tmp_path_factory.mktemp("installed")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY).split():
        (folder / "repository" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, folder / "repository" / name, follow_symlinks=False)
    identity = ("-c", "user.name=tests", "-c", "user.email=tests@example.com")
    for step in (["init"], ["add", "."], [*identity, "commit", "--message=All"]):
        run("git", *step, cwd=folder / "repository")
    return folder


@pytest.fixture(scope="module")
def install(folder):
    """Runs pip install in a new venv, which gets only what pyproject.toml declares, at locked versions."""
    pins = re.findall(r"^[\w.-]+==\S+", (REPOSITORY / "requirements.lock").read_text(), re.MULTILINE)
    (folder / "pins.txt").write_text("\n".join(pins))
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    pip = (sys.executable, "-m", "pip", "--python=venv/bin/python", "install", "--no-compile")
    return lambda *what: run(*pip, "--constraint=pins.txt", *what, cwd=folder)


@pytest.fixture(scope="module")
def host(new_host):
    return new_host()


@pytest.fixture(scope="module")
def run_installed(lab, host, folder):
    def command(program, *args):
        env = lab.env | {"SENDLESS_SITE": str(host.site), "PYTHONPATH": ""}
        return run(folder / "venv/bin" / program, *args, cwd=folder, env=env)

    return command


def test_the_kit_installed_from_a_wheel_provisions_and_verifies(folder, install, run_installed):
    build = (sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "./repository")
    run(*build, cwd=folder)
    install(*folder.glob("sendless-*.whl"))
    assert str(folder / "venv") in run_installed(
        "python", "-c", "import sendless.roles as r; print(r.__file__)"
    )
    assert ": changed" in run_installed("sendless", "apply")
    assert "No agent can send" in run_installed("sendless", "verify", "--html", "report.html")
    assert "<html" in (folder / "report.html").read_text()


@pytest.mark.full_only
def test_the_kit_installed_from_a_git_url_provisions_and_verifies(host, folder, install, run_installed):
    run(sys.executable, "-m", "pip", "--python=venv/bin/python", "uninstall", "--yes", "sendless", cwd=folder)
    install(f"git+file://{folder}/repository")
    [origin] = folder.glob("venv/lib/*/site-packages/sendless-*.dist-info/direct_url.json")
    assert json.loads(origin.read_text())["vcs_info"]["vcs"] == "git"
    host.reset()
    assert host.exec("test", "-e", "/opt/sendless").returncode == 1
    run_installed("sendless", "init", "--site", "new/site.toml")
    assert ": changed" in run_installed("sendless", "apply")
    assert "No agent can send" in run_installed("sendless", "verify")


def test_a_teams_own_deploy_can_call_each_role_and_have_its_own_roles_package(host, folder, run_installed):
    (folder / "roles").mkdir()
    (folder / "roles/motd.py").write_text("TEXT = 'Ours'")
    (folder / "inventory.py").write_text(TEAM_INVENTORY)
    roles = (role.removeprefix("sendless.").replace(":", ".") for role in RELEASED["roles"])
    (folder / "deploy.py").write_text(TEAM_DEPLOY + "".join(f"{role}(this_host())\n" for role in roles))
    host.exec("rm", "/etc/sendless/firewall.nft", check=True)
    run_installed("pyinfra", "-y", "inventory.py", "deploy.py")
    assert "Ours" in host.exec("cat", "/etc/motd").stdout
    assert "2525" in host.exec("cat", "/etc/sendless/firewall.nft").stdout


def test_a_teams_own_deploy_can_call_provision(host, folder, run_installed):
    (folder / "deploy.py").write_text(PROVISION_DEPLOY)
    host.exec("rm", "/opt/sendless/bin/sendless-mcp", check=True)
    run_installed("pyinfra", "-y", "inventory.py", "deploy.py")
    assert "unchanged" in run_installed("sendless", "apply")


def test_the_other_deploys_run_under_plain_pyinfra(host, folder, run_installed):
    [deploys] = folder.glob("venv/lib/*/site-packages/sendless/deploys")
    run_installed("pyinfra", "-y", "inventory.py", deploys / "rotate.py", "--data", "what=keyring")
    assert '"keyring"' in host.exec("cat", "/var/log/sendless/rotations.jsonl").stdout
    run_installed("pyinfra", "-y", "inventory.py", deploys / "remove.py", "--data", "purge=true")
    left = host.exec("sh", "-c", "ls -d /*/sendless* /var/l??/sendless*").stdout
    assert left.split() == ["/run/sendless-last-run"]  # the lock file, which a reboot removes
