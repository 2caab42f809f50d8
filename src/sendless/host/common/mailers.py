"""Recognizes programs that submit mail. `apply` denies the agent's user the installed ones."""

import os
import re

_CLIENT_NAME = re.compile(
    r"sendmail([.-]\w+)?|msmtpq?|ssmtp|esmtp|nbsmtp|exim4?|postdrop|postqueue|smtpctl|dma|rmail|qmail-(inject|queue)"
    r"|nullmailer-(inject|queue|smtpd)|mail(\.mailutils)?|(bsd-|heirloom-)?mailx|s-nail|(neo)?mutt|alpine|aerc"
    r"|swaks|himalaya|send[eE]mail|smtp-cli|smtp-source|git-send-email"
)
_SERVER_NAME = re.compile(r"exim4?|sendmail([.-]\w+)?|smtpd|msmtpd|qmail-smtpd|maddy|chasquid")
_FOLDERS = (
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
    return _CLIENT_NAME.fullmatch(os.path.basename(path)) is not None


def is_server(program: str, name: str) -> bool:
    """Postfix listens through a program that is just called "master"."""
    return "/postfix/" in program or any(map(_SERVER_NAME.fullmatch, (os.path.basename(program), name)))


def installed() -> list[str]:
    """The real paths of the mail programs in the system's folders."""
    folders = filter(os.path.isdir, _FOLDERS)
    paths = (f"{folder}/{name}" for folder in folders for name in os.listdir(folder))
    real = {os.path.realpath(path) for path in paths if is_mailer(path)}
    # A link may point to a general program, such as busybox or true, which must stay executable.
    return sorted(path for path in real if is_mailer(path) and os.path.isfile(path))
