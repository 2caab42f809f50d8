"""Programs whose job is to submit mail. `apply` closes the installed ones to the agent's user."""

import os
import re

NAME = re.compile(
    r"sendmail([.-]\w+)?|msmtpq?|ssmtp|esmtp|nbsmtp|exim4?|postdrop|postqueue|smtpctl|dma|rmail|qmail-(inject|queue)"
    r"|nullmailer-(inject|queue|smtpd)|mail(\.mailutils)?|(bsd-|heirloom-)?mailx|s-nail|(neo)?mutt|alpine|aerc"
    r"|swaks|himalaya|send[eE]mail|smtp-cli|smtp-source|git-send-email"
)
SERVER = re.compile(r"exim4?|sendmail([.-]\w+)?|smtpd|msmtpd|qmail-smtpd|maddy|chasquid")
FOLDERS = (
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/lib",
    "/usr/lib/git-core",
    "/usr/libexec/msmtp/msmtpq",
    "/usr/libexec/sendmail",
)


def is_mailer(path: str) -> bool:
    return NAME.fullmatch(os.path.basename(path)) is not None


def is_server(program: str, name: str) -> bool:
    """Postfix listens through a program that is just called "master"."""
    return "/postfix/" in program or any(SERVER.fullmatch(each) for each in (os.path.basename(program), name))


def installed() -> list[str]:
    """The real paths of the mail programs in the system's folders."""
    paths = (f"{folder}/{name}" for folder in FOLDERS if os.path.isdir(folder) for name in os.listdir(folder))
    real = {os.path.realpath(path) for path in paths if is_mailer(path)}
    # A link may lead to a program with many jobs, such as busybox or true, which must stay open.
    return sorted(path for path in real if is_mailer(path) and os.path.isfile(path))
