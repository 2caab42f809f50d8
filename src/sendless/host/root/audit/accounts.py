"""Who the kit's users are, and what else they are allowed to be."""

import base64
import binascii
import grp
import hashlib
import os
import pwd
import re
import shutil

from sendless.host.root.audit.brief import Brief
from sendless.host.root.audit.facts import Account, Accounts
from sendless.host.root.audit.system import SYSTEM_PATH, Unchecked, files_under, group_name, lines, run, text

PUBLIC_KEY = re.compile(r"\b(?:ssh|ecdsa|sk)-\S+ (AAAA[A-Za-z0-9+/=]+)")


def collect(brief: Brief) -> Accounts:
    everyone = pwd.getpwall()
    passwords = {row[0]: row[1] for row in (line.split(":") for line in lines("/etc/shadow")) if row[1:]}
    passwords |= {entry.pw_name: entry.pw_passwd for entry in everyone if entry.pw_passwd != "x"}
    users = {
        entry.pw_name: describe(entry, everyone, passwords.get(entry.pw_name, "!"))
        for entry in everyone
        if entry.pw_name in (*brief.users, *brief.other_users)
    }
    theirs = {group for user in users.values() for group in (user.group, *user.groups)}
    members = {
        group.gr_name: sorted({*group.gr_mem, *(e.pw_name for e in everyone if e.pw_gid == group.gr_gid)})
        for group in grp.getgrall()
        if group.gr_name in theirs or group.gr_name.startswith("sendless-")
    }
    passwordless = sorted(name for name, password in passwords.items() if not password)
    return Accounts(users, members, passwordless, logins(everyone))


def describe(entry: pwd.struct_passwd, everyone: list[pwd.struct_passwd], password: str) -> Account:
    name, own = entry.pw_name, group_name(entry.pw_gid)
    groups = sorted({group_name(gid) for gid in os.getgrouplist(name, entry.pw_gid)} - {own})
    return Account(
        name=name,
        uid=entry.pw_uid,
        group=own,
        groups=groups,
        shell=entry.pw_shell,
        locked=password.startswith(("!", "*")),
        namesakes=[e.pw_name for e in everyone if e.pw_uid == entry.pw_uid and e.pw_name != name],
        grants=[*sudo_grants(name), *other_grants(entry, [own, *groups])],
        escapes=escapes(entry),
    )


def sudo_grants(user: str) -> list[str]:
    """sudo itself is asked, so that aliases, groups, includes and directories all count."""
    if not shutil.which("sudo", path=SYSTEM_PATH):
        return []
    done = run("sudo", "--non-interactive", "--list", "--other-user", user)
    if "is not allowed to run sudo" in done.stdout + done.stderr:
        return []
    _, found, rules = done.stdout.partition("may run the following commands")
    if not found:
        raise Unchecked(f"sudo would not list the rules for {user}: {done.stderr.strip()}")
    return [f"sudo {line.strip()}" for line in rules.splitlines()[1:] if line.strip()]


def other_grants(entry: pwd.struct_passwd, groups: list[str]) -> list[str]:
    identities = {entry.pw_name, str(entry.pw_uid), *(f":{group}" for group in groups)}
    grants = [
        "a rule in /etc/doas.conf"
        for line in lines("/etc/doas.conf")
        if line.startswith("permit") and identities.intersection(line.partition(" as ")[0].split())
    ]
    names = "|".join(re.escape(name) for name in (entry.pw_name, *groups))
    named = re.compile(rf"""["'](?:{names})["']|unix-(?:user|group):(?:{names}|\*)""")
    for path in files_under("/etc/polkit-1", "/usr/share/polkit-1/rules.d", "/var/lib/polkit-1"):
        rules = "\n".join(lines(path))
        for_anyone = "Result.YES" in rules and "subject." not in rules
        if named.search(rules) or for_anyone:
            grants.append(f"a polkit rule in {path}")
    for path in ("/etc/pam.d/su", "/etc/pam.d/su-l", "/etc/pam.d/common-auth"):
        if any(re.match(r"auth\s+sufficient\s+pam_permit", line) for line in lines(path)):
            grants.append(f"su without a password, by {path}")
    return grants


def escapes(entry: pwd.struct_passwd) -> list[str]:
    name = entry.pw_name
    found = [
        f"a range in {path}"
        for path in ("/etc/subuid", "/etc/subgid")
        if any(line.partition(":")[0] in (name, str(entry.pw_uid)) for line in lines(path))
    ]
    for what, folder in (("a crontab", "/var/spool/cron/crontabs"), ("lingering", "/var/lib/systemd/linger")):
        if os.path.lexists(f"{folder}/{name}"):
            found.append(f"{what} in {folder}")
    for path in files_under("/etc/crontab", "/etc/cron.d"):
        if any(re.match(rf"(@\w+|(\S+\s+){{4}}\S+)\s+{re.escape(name)}\s", line) for line in lines(path)):
            found.append(f"a cron job in {path}")
    if any(os.lstat(job).st_uid == entry.pw_uid for job in files_under("/var/spool/cron/atjobs")):
        found.append("an at job")
    for program, stem in (("crontab", "/etc/cron"), ("at", "/etc/at")):
        if shutil.which(program, path=SYSTEM_PATH) and may_schedule(name, stem):
            found.append(f"the use of {program}")
    return found


def may_schedule(user: str, stem: str) -> bool:
    if os.path.exists(f"{stem}.allow"):
        return user in lines(f"{stem}.allow")
    return user not in lines(f"{stem}.deny")


def logins(everyone: list[pwd.struct_passwd]) -> dict[str, list[str]]:
    accepted: dict[str, list[str]] = {}
    for entry in everyone:
        for name in ("authorized_keys", "authorized_keys2"):
            try:
                keys = PUBLIC_KEY.findall(text(f"{entry.pw_dir}/.ssh/{name}"))
                for key in keys[:100]:
                    accepted.setdefault(fingerprint(base64.b64decode(key)), []).append(entry.pw_name)
            except (OSError, binascii.Error):
                continue  # sshd could not use it either
    return accepted


def fingerprint(public_key: bytes) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(public_key).digest()).decode().rstrip("=")
