"""What an HTML body holds besides the text that a reader sees."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser

from sendless.host.mail.sanitize import clean

_PLACES = {
    "href",
    "src",
    "srcset",
    "action",
    "formaction",
    "background",
    "poster",
    "data",
    "ping",
    "xlink:href",
}
_LOOKS = {"class", "style", "dir", "lang", "align", "valign", "width", "height", "color", "face", "size"}
_IN_STYLE = re.compile(r"""url\(\s*['"]?([^'")]*)""", re.IGNORECASE)
_ADDED = re.compile(r"\W|\d+\.")  # by the renderer: bullets, numbers and emoji
_MOST_ADDED, _RECENT_LINKS = 4096, 20


@dataclass
class Link:
    target: str
    label: str


class Markup(HTMLParser):
    """`visible` is the rendered text. A piece of the source that it does not go on with is hidden."""

    def __init__(self, source: str, visible: str) -> None:
        super().__init__()
        self.hidden: list[str] = []
        self.links: list[Link] = []
        self._visible, self._read = _squeezed(visible), 0
        self._open: Link | None = None
        self.feed(source)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if value and (tag, name) == ("a", "href"):
                self._open = Link(value, "")
                self.links.append(self._open)
            elif value and name in _PLACES:
                self.links.append(Link(value, f"<{tag} {name}>"))
            elif value and name not in _LOOKS:
                self.hidden.append(f"<{tag} {name}> {value}")
            elif value:
                self.links += (Link(target, f"<{tag} {name}>") for target in _IN_STYLE.findall(value))

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self._open = None

    def handle_data(self, data: str) -> None:
        if self._open:
            self._open.label += data
        # A piece that cleaning has changed is not on the screen as it will be sent.
        if not self._comes_next(piece := _squeezed(clean(data))) or piece != _squeezed(data):
            self.handle_comment(data)

    def handle_comment(self, data: str) -> None:
        if data.strip():
            self.hidden.append(data.strip())

    handle_pi = unknown_decl = handle_comment

    def _comes_next(self, piece: str) -> bool:
        targets = [f"({_squeezed(link.target)})" for link in self.links[-_RECENT_LINKS:]]
        place = self._read
        while not self._visible.startswith(piece, place):
            if target := next((each for each in targets if self._visible.startswith(each, place)), None):
                place += len(target)
            elif place - self._read < _MOST_ADDED and (added := _ADDED.match(self._visible, place)):
                place = added.end()
            else:
                return False
        self._read = place + len(piece)
        return True


def _squeezed(text: str) -> str:
    """Without the white space and the quote marks that layout adds and drops."""
    return "".join(text.replace(">", "").split())
