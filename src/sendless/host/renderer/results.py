"""What the renderer's operations on HTML return. Callers import these, and none of the parsers."""

from typing import NamedTuple


class Rendered(NamedTuple):
    text: str  # not yet sanitized
    hidden_dropped: bool


class Link(NamedTuple):
    label: str
    target: str


class Inspection(NamedTuple):
    """All that an HTML body would send, for an approver."""

    text: str
    links: list[Link]
    hidden: list[str]
