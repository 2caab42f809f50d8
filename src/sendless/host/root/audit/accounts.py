"""The kit's users: their accounts, their groups, and any way for them to gain privileges."""

import base64
import binascii
import grp
import os
import pwd
import re
from collections.abc import Collection, Iterator

from sendless.host.root.audit import system
from sendless.host.root.audit.basic_facts import Account, Accounts
from sendless.host.root.audit.credentials import ssh_fingerprint
from sendless.host.root.audit.system import CollectionError, config_lines, files_under, group_name

NO_LOGIN_SHELLS = ("/usr/sbin/nologin", "/sbin/nologin", "/bin/false", "/usr/bin/false")
PUBLIC_KEY = re.compile(r"\b(?:ssh|ecdsa|sk)-\S+ (AAAA[A-Za-z0-9+/=]+)")


def collect(names: Collection[str]) -> Accounts:
    all_users = pwd.getpwall()
    passwords = dict(line.split(":")[:2] for line in config_lines("/etc/shadow") if ":" in line)
    passwords |= {entry.pw_name: entry.pw_passwd for entry in all_users if entry.pw_passwd != "x"}
    users = {
        entry.pw_name: _describe(entry, all_users, passwords.get(entry.pw_name, "!"))
        for entry in all_users
        if entry.pw_name in names
    }
    their_groups = {group for user in users.values() for group in (user.group, *user.groups)}
    members = {
        group.gr_name: sorted({*group.gr_mem, *(e.pw_name for e in all_users if e.pw_gid == group.gr_gid)})
        for group in grp.getgrall()
        if group.gr_name in their_groups or group.gr_name.startswith("sendless-")
    }
    passwordless = sorted(name for name, password in passwords.items() if not password)
    return Accounts(users, members, passwordless, _authorized_keys(all_users))


def faults(account: Account) -> Iterator[str]:
    if account.uid == 0:
        yield "has uid 0"
    if account.namesakes:
        yield f"shares uid {account.uid} with {', '.join(account.namesakes)}"
    if not account.locked:
        yield "has a password that is not locked"
    if account.shell not in NO_LOGIN_SHELLS:
        yield f"has the login shell {account.shell or '/bin/sh'}"


def _describe(entry: pwd.struct_passwd, all_users: list[pwd.struct_passwd], password: str) -> Account:
    name, primary = entry.pw_name, group_name(entry.pw_gid)
    groups = sorted({group_name(gid) for gid in os.getgrouplist(name, entry.pw_gid)} - {primary})
    return Account(
        name=name,
        uid=entry.pw_uid,
        group=primary,
        groups=groups,
        shell=entry.pw_shell,
        locked=password.startswith(("!", "*")),
        namesakes=[e.pw_name for e in all_users if e.pw_uid == entry.pw_uid and e.pw_name != name],
        grants=[*_sudo_grants(name), *_other_grants(entry, [primary, *groups])],
        escapes=_ways_to_leave_unit(entry),
    )


def _sudo_grants(user: str) -> list[str]:
    """Uses `sudo --list`, so that aliases, groups, includes and directory services all count."""
    if not system.is_installed("sudo"):
        return []
    result = system.run("sudo", "--non-interactive", "--list", "--other-user", user)
    if "is not allowed to run sudo" in result.stdout + result.stderr:
        return []
    _, found, rules = result.stdout.partition("may run the following commands")
    if not found:
        raise CollectionError(f"sudo would not list the rules for {user}: {result.stderr.strip()}")
    return [f"sudo {line.strip()}" for line in rules.splitlines()[1:] if line.strip()]


def _other_grants(entry: pwd.struct_passwd, groups: list[str]) -> list[str]:
    identities = {entry.pw_name, str(entry.pw_uid), *(f":{group}" for group in groups)}
    grants = [
        "a rule in /etc/doas.conf"
        for line in config_lines("/etc/doas.conf")
        if line.startswith("permit") and identities.intersection(line.partition(" as ")[0].split())
    ]
    names = "|".join(re.escape(name) for name in (entry.pw_name, *groups))
    named = re.compile(rf"""["'](?:{names})["']|unix-(?:user|group):(?:{names}|\*)""")
    for path in files_under("/etc/polkit-1", "/usr/share/polkit-1/rules.d", "/var/lib/polkit-1"):
        rules = "\n".join(config_lines(path))
        for_anyone = "Result.YES" in rules and "subject." not in rules
        if named.search(rules) or for_anyone:
            grants.append(f"a polkit rule in {path}")
    for path in ("/etc/pam.d/su", "/etc/pam.d/su-l", "/etc/pam.d/common-auth"):
        if any(re.match(r"auth\s+sufficient\s+pam_permit", line) for line in config_lines(path)):
            grants.append(f"su without a password, by {path}")
    return grants


def _ways_to_leave_unit(entry: pwd.struct_passwd) -> list[str]:
    name = entry.pw_name
    found = [
        f"a range in {path}"
        for path in ("/etc/subuid", "/etc/subgid")
        if any(line.partition(":")[0] in (name, str(entry.pw_uid)) for line in config_lines(path))
    ]
    for what, folder in (("a crontab", "/var/spool/cron/crontabs"), ("lingering", "/var/lib/systemd/linger")):
        if os.path.lexists(f"{folder}/{name}"):
            found.append(f"{what} in {folder}")
    cron_job = re.compile(rf"(@\w+|(\S+\s+){{4}}\S+)\s+{re.escape(name)}\s")
    for path in files_under("/etc/crontab", "/etc/cron.d"):
        if any(map(cron_job.match, config_lines(path))):
            found.append(f"a cron job in {path}")
    if any(os.lstat(job).st_uid == entry.pw_uid for job in files_under("/var/spool/cron/atjobs")):
        found.append("an at job")
    for program, prefix in (("crontab", "/etc/cron"), ("at", "/etc/at")):
        if system.is_installed(program) and _may_schedule(name, prefix):
            found.append(f"the use of {program}")
    return found


def _may_schedule(user: str, prefix: str) -> bool:
    if os.path.exists(f"{prefix}.allow"):
        return user in config_lines(f"{prefix}.allow")
    return user not in config_lines(f"{prefix}.deny")


def _authorized_keys(all_users: list[pwd.struct_passwd]) -> dict[str, list[str]]:
    """The accounts that accept each SSH key, by its fingerprint."""
    accepted: dict[str, list[str]] = {}
    patterns = {".ssh/authorized_keys", ".ssh/authorized_keys2"}
    for path in files_under("/etc/ssh/sshd_config", "/etc/ssh/sshd_config.d"):
        for keyword, *values in map(str.split, config_lines(path)):
            patterns.update(values if keyword.lower() == "authorizedkeysfile" else ())
    for entry in all_users:
        for pattern in sorted(patterns):
            name = pattern.replace("%h", entry.pw_dir).replace("%u", entry.pw_name)
            try:
                keys = PUBLIC_KEY.findall(system.read_text(os.path.join(entry.pw_dir, name)))
                for key in keys[:100]:
                    accepted.setdefault(ssh_fingerprint(base64.b64decode(key)), []).append(entry.pw_name)
            except (OSError, binascii.Error):
                continue  # sshd could not use it either
    return accepted
