"""Lab hosts behave like the machines that the kit is meant for, and reach nothing outside the lab."""

import hashlib
import os
import subprocess

import pytest

from sendless.errors import BadInput
from sendless.lab.image import AVAILABLE_PACKAGES
from sendless.lab.processes import wait_until


@pytest.fixture(scope="module", params=[12, 13])
def release(request):
    return request.param


@pytest.fixture(scope="module")
def host(new_host, release):
    return new_host(release)


def ssh(host, command, data=b""):
    argv = ["ssh", "-F", host.lab.ssh_config, host.name, command]
    return subprocess.run(argv, input=data, capture_output=True, check=True).stdout.decode()


def boot_id(host):
    return host.exec("cat", "/proc/sys/kernel/random/boot_id", check=True).stdout


def test_a_host_runs_its_release_with_no_failed_unit(host, release):
    assert f'VERSION_ID="{release}"' in host.exec("cat", "/etc/os-release").stdout
    assert host.exec("systemctl", "is-system-running").stdout == "running\n"


def test_ssh_logs_in_unprivileged_with_sudo_and_is_counted(host):
    before = host.ssh_commands()
    assert ssh(host, "id -un; sudo -n id -un").split() == ["ops", "root"]
    assert host.ssh_commands() == before + 1


def test_a_large_upload_arrives_intact(host):
    data = os.urandom(50 << 20)
    assert ssh(host, "sha256sum", data).split()[0] == hashlib.sha256(data).hexdigest()


def test_the_only_route_leads_to_the_lab(host):
    routes = host.exec("sh", "-c", "ip route; ip -6 route show dev host0").stdout.splitlines()
    assert [route.split()[0] for route in routes] == ["10.77.0.0/24", "44.128.0.1", "44.128.0.2", "fd77::/64"]
    assert "::1/128" in host.exec("ip", "address", "show", "lo").stdout


def test_a_host_trusts_the_stand_in_under_googles_name(host):
    fetch = "import urllib.request; urllib.request.urlopen('https://gmail.googleapis.com/gmail/v1/users/me/labels')"
    assert "HTTP Error 401" in host.exec("python3", "-c", fetch, user="nobody").stderr


def test_the_kits_packages_are_absent_and_every_offered_one_can_be_installed(host):
    assert host.exec("sh", "-c", "command -v nft || command -v setfacl").stdout == ""
    host.exec("apt-get", "update", check=True)
    host.exec("apt-get", "install", "--yes", "nftables", "acl", check=True)
    assert host.exec("nft", "add", "table", "inet", "trial").returncode == 0
    offered = {
        line.split()[0]
        for line in host.exec("apt-cache", "show", *AVAILABLE_PACKAGES).stdout.split("Package: ")[1:]
    }
    assert offered == set(AVAILABLE_PACKAGES)


def test_exec_passes_on_input_output_and_exit_code(host):
    result = host.exec("sh", "-c", "cat; echo oops >&2; exit 7", input=b"\xff\x00")
    assert (result.stdout, result.stderr, result.returncode) == (b"\xff\x00", b"oops\n", 7)


def test_exec_as_a_user_has_its_groups_and_no_root_privileges(host):
    host.exec("useradd", "--groups", "mail", "--shell", "/usr/sbin/nologin", "visitor", check=True)
    assert host.exec("id", "-Gn", user="visitor").stdout.split() == ["visitor", "mail"]
    assert "Permission denied" in host.exec("cat", "/etc/shadow", user="visitor").stderr


def test_restore_undoes_every_change_since_save(host):
    host.exec("sh", "-c", "echo saved > /etc/mark; rm /etc/issue", check=True)
    host.save("marked")
    host.exec("sh", "-c", "echo later > /etc/mark; chattr +i /etc/mark; touch /etc/issue", check=True)
    host.restore("marked")
    assert ssh(host, "cat /etc/mark; ls /etc/issue*").split() == ["saved", "/etc/issue.net"]
    host.reset()
    assert ssh(host, "ls /etc/mark* /etc/issue 2>/dev/null || true").split() == ["/etc/issue"]


def test_restoring_an_unknown_state_leaves_the_host_up(host):
    with pytest.raises(BadInput, match="No state"):
        host.restore("typo")
    assert host.exec("true").returncode == 0


def test_a_reboot_keeps_the_disk_and_clears_runtime_state(host):
    host.exec("sh", "-c", "touch /etc/kept /run/lost; ip address add 127.0.1.9/32 dev lo", check=True)
    host.reboot()
    assert host.exec("ls", "/etc/kept", "/run/lost").stdout == "/etc/kept\n"
    assert "127.0.1.9" not in host.exec("ip", "address").stdout


def test_a_host_restarts_after_systemctl_reboot(host):
    before = boot_id(host)
    host.exec("systemctl", "reboot")
    login = ["ssh", "-F", host.lab.ssh_config, host.name, "cat /proc/sys/kernel/random/boot_id"]
    assert wait_until(
        lambda: subprocess.run(login, capture_output=True, text=True).stdout not in ("", before),
        60,
        pause=0.3,
    )
