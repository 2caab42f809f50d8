"""Finds the links in an HTML body, and the content that a reader does not see."""

import re
from collections.abc import Iterable

from sendless.host.mail.sanitize import clean
from sendless.host.renderer.nodes import Node, list_nodes
from sendless.host.renderer.render import render
from sendless.host.renderer.results import Inspection, Link

_URL_ATTRIBUTES = re.compile(r"(?:xlink:)?href|src|srcset|(?:form)?action|background|poster|data|ping")
_STYLE_ATTRIBUTES = re.compile(r"class|style|dir|lang|v?align|width|height|color|face|size")
_CSS_URL = re.compile(r"""url\(\s*['"]?([^'")]*)""", re.IGNORECASE)
_INSERTED = re.compile(r"\W|\d+\.")  # by the renderer: bullets, numbers and emoji
_MAX_INSERTED, _RECENT_LINKS = 4096, 20


def inspect_html(source: str) -> Inspection:
    rendered, (nodes, complete) = render(source, keep_links=True), list_nodes(source)
    markup = Markup(nodes, text := clean(rendered.text))
    # When the nodes do not explain all that is unseen, only the source shows everything that will be sent.
    if not complete or (rendered.hidden_dropped and not markup.hidden):
        markup.hidden.append(source)
    return Inspection(text, [Link(*link) for link in markup.links], markup.hidden)


class Markup:
    """Compares a document's nodes with its rendered text. A text node that is missing there is hidden."""

    def __init__(self, nodes: Iterable[Node], rendered: str) -> None:
        self.hidden: list[str] = []
        self.links: list[tuple[str, str]] = []  # label and target
        self._rendered, self._position = _without_layout(rendered), 0
        for tag, attributes, text in nodes:
            if text.strip() and (tag == "-comment" or (tag == "-text" and not self._is_shown(text))):
                self.hidden.append(text.strip())
            for name, value in attributes.items():
                if value:
                    self._add_attribute(tag, name, value, text)

    def _add_attribute(self, tag: str, name: str, value: str, text: str) -> None:
        label = text if (tag, name) == ("a", "href") else f"<{tag} {name}>"
        if _URL_ATTRIBUTES.fullmatch(name):
            self.links.append((label, value))
        elif _STYLE_ATTRIBUTES.fullmatch(name):
            self.links += ((label, target) for target in _CSS_URL.findall(value))
        else:
            self.hidden.append(f"{label} {value}")

    def _is_shown(self, text: str) -> bool:
        """Whether the rendered text continues with `text`. If it does, the position moves past it."""
        piece, position, limit = _without_layout(clean(text)), self._position, self._position + _MAX_INSERTED
        targets = [f"({_without_layout(target)})" for _, target in self.links[-_RECENT_LINKS:]]
        while not self._rendered.startswith(piece, position):
            if target := next((each for each in targets if self._rendered.startswith(each, position)), None):
                position += len(target)
            elif position < limit and (inserted := _INSERTED.match(self._rendered, position)):
                position = inserted.end()
            else:
                return False
        self._position = position + len(piece)
        # Text that sanitizing has changed is not on the screen as it will be sent.
        return piece == _without_layout(text)


def _without_layout(text: str) -> str:
    """Removes the white space and the quote marks that the renderer adds and drops."""
    return "".join(text.replace(">", "").split())
