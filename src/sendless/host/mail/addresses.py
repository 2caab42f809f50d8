"""Normalizes, compares and validates addresses and domains."""

import re
from contextlib import suppress

_DOMAIN = re.compile(r"(?:[a-z0-9](?:[a-z0-9-]*[a-z0-9])?\.)*[a-z](?:[a-z0-9-]*[a-z0-9])?")
_LOCAL = re.compile(r"[a-z0-9!#$%&'+/=?^_`{|}~.-]+")
_GMAIL_DOMAINS = ("gmail.com", "googlemail.com")


def normalize(address: str) -> str:
    """Lower case, with an international domain in its xn-- form."""
    local, at, domain = address.strip().lower().rpartition("@")
    if not domain.isascii():
        with suppress(UnicodeError):
            domain = domain.encode("idna").decode()
    return f"{local}{at}{domain.rstrip('.')}"


def canonicalize(address: str) -> str:
    """The canonical form of addresses that Gmail treats as the same. Its own domains ignore dots."""
    local, _, domain = normalize(address).rpartition("@")
    local, plus, tag = local.replace('"', "").replace("\\", "").partition("+")
    if domain in _GMAIL_DOMAINS:
        local, domain = local.replace(".", ""), _GMAIL_DOMAINS[0]
    return f"{local}{plus}{tag}@{domain}"


def without_plus_tag(address: str) -> str:
    return re.sub(r"\+.*@", "@", canonicalize(address))


def is_within_domain(domain: str, parent: str) -> bool:
    return domain == parent or domain.endswith(f".{parent}")


def matches(pattern: str, address: str) -> bool | None:
    """None for a variant that may reach the same person, such as one with a plus tag."""
    address = normalize(address)
    if "@" not in pattern:
        return is_within_domain(address.rpartition("@")[2], pattern)
    if address == pattern:
        return True
    return None if canonicalize(pattern) in (canonicalize(address), without_plus_tag(address)) else False


def validate_address(text: str) -> str:
    local, _, domain = normalize(text).rpartition("@")
    if not (_LOCAL.fullmatch(local) and _DOMAIN.fullmatch(domain) and "." in domain):
        raise ValueError(f"{text!r} is not an address. Write one alone, as name@example.com.")
    return f"{local}@{domain}"


def validate_pattern(text: str) -> str:
    pattern = normalize(text).removeprefix("*@").removeprefix("@")
    local, at, domain = pattern.rpartition("@")
    if not _DOMAIN.fullmatch(domain) or "." not in domain or (at and not _LOCAL.fullmatch(local)):
        raise ValueError(
            f"{text!r} is neither an address nor a domain. Write name@example.com or example.com, which "
            "covers its subdomains too, with one in each entry and no display name or wildcard."
        )
    return pattern
