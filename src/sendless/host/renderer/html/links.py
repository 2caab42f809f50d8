"""What follows the label of a link."""

import re
from urllib.parse import unquote

from sendless.host.mail.sanitize import LINK_REMOVED, clean

_TARGET = re.compile(r"(?:https?:|(?=//)|(mailto|tel):)(\S+)", re.IGNORECASE)
_AS_A_BROWSER_READS_IT = str.maketrans({"\t": None, "\r": None, "\n": None, " ": "%20"})
_NOT_DIGIT = re.compile(r"\D")
_LOCAL_DIGITS = 7  # a label often lacks the country code


def link_note(href: str, label: str, keep_links: bool) -> str:
    """Empty if the link leads nowhere outside the message, or if the label says as much."""
    target = href.strip().translate(_AS_A_BROWSER_READS_IT)
    if not (found := _TARGET.fullmatch(target)):
        return ""
    if keep_links:
        return "" if label in (target, target.removeprefix("mailto:")) else f"({target})"
    scheme, address = (found[1] or "").lower(), found[2].partition("?")[0]
    if scheme == "mailto" and unquote(address).lower() in label.lower():
        return ""
    if scheme == "tel" and _NOT_DIGIT.sub("", unquote(address))[-_LOCAL_DIGITS:] in _NOT_DIGIT.sub("", label):
        return ""
    return "" if LINK_REMOVED in clean(label, keep_links=False) else LINK_REMOVED
