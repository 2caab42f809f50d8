"""Turns a stranger's HTML into a fragment that keeps its look, and can affect nothing around it.

What a person would see is copied, with its style inlined. nh3 then reduces the copy to the allow-lists.
"""

import re
from collections.abc import Iterator
from html import escape
from urllib.parse import unquote

import nh3
import tinycss2

from sendless.host.renderer.html.appearance import BLACK, WHITE, Appearance, is_clipped_to_text
from sendless.host.renderer.html.boxes import BY_TAG, INLINE, Gap
from sendless.host.renderer.html.cascade import Declaration, Token
from sendless.host.renderer.html.css_values import keyword, resolve_variables, url
from sendless.host.renderer.html.folding import fold_lines
from sendless.host.renderer.html.pictures import IMAGE, Pictures
from sendless.host.renderer.html.style import Style
from sendless.host.renderer.html.walk import Document, Element, Styles


def _names(names: str) -> set[str]:
    return set(names.split())


_VOID_TAGS = _names("br col hr img wbr")
_TAGS = _VOID_TAGS | _names(
    "a abbr address b bdi big blockquote caption center cite code colgroup dd del dfn div dl dt em font "
    "h1 h2 h3 h4 h5 h6 i ins kbd li mark ol p pre q rp rt ruby s samp small span strike strong sub sup "
    "table tbody td tfoot th thead tr tt u ul var"
)
_REPLACEMENTS = {"menu": "ul", "dir": "ul"}
_WITHOUT_CONTENT = _names("head meta link base input area embed param source track frameset frame")
_CELL_ATTRIBUTES = _names("colspan rowspan nowrap bgcolor")
_ATTRIBUTES = {
    "*": _names("style dir lang align valign width height"),
    "a": {"href"},
    "img": _names("src alt border hspace vspace"),
    "font": _names("color face size"),
    "table": _names("border cellpadding cellspacing bgcolor role"),
    "tr": {"bgcolor"},
    "td": _CELL_ATTRIBUTES,
    "th": _CELL_ATTRIBUTES,
    "col": {"span"},
    "ol": _names("type start reversed"),
    "li": {"value"},
}
_SIDES = ("", "-top", "-right", "-bottom", "-left")
_PROPERTIES = {
    *(f"{name}{side}" for name in ("margin", "padding") for side in _SIDES),
    *(f"border{side}{part}" for side in _SIDES for part in ("", "-width", "-style", "-color")),
    *_names(
        "color background background-color background-image background-position background-repeat "
        "background-size font font-family font-size font-style font-variant font-weight line-height "
        "letter-spacing word-spacing text-align text-decoration text-decoration-line text-indent "
        "vertical-align white-space word-break word-wrap overflow-wrap direction list-style list-style-type "
        "list-style-position display float clear width min-width max-width height min-height max-height "
        "box-sizing border-collapse border-spacing border-radius table-layout flex flex-direction flex-flow "
        "text-transform flex-wrap justify-content align-items gap grid-template-columns"
    ),
}
_FUNCTIONS = re.compile(r"rgba?|hsla?|(?:repeating-)?(?:linear|radial)-gradient")
_REMOTE = re.compile(r"https?://[^/\s]", re.IGNORECASE)
_CLEANER = nh3.Cleaner(
    tags=_TAGS,
    attributes=_ATTRIBUTES,
    url_schemes={"http", "https", "mailto", "tel"},
    url_relative="deny",
    filter_style_properties=_PROPERTIES,
)


def quotable(html: str, images: dict[str, str]) -> str:
    """`images` has the file name of each attached picture, by Content-ID."""
    copy = _Copy(images)
    Document(html).walk(copy)
    # A tree that was repaired can be parsed differently once it is written out, so it is cleaned twice.
    fragment = _CLEANER.clean(_CLEANER.clean("".join(copy.parts)))
    # The overflow rule contains floats, and clips whatever would be painted outside, such as padding.
    return fold_lines(f'<div style="overflow:auto">{fragment}</div>')


class _Copy:
    def __init__(self, images: dict[str, str]) -> None:
        self.parts: list[str] = []
        self._images, self._pictures, self._styles = images, Pictures(), Styles()
        self._open = [("", Appearance())]  # each element's end tag, and its appearance in the copy
        self._inlined: dict[tuple[int, ...], tuple[list[Declaration], str, Element]] = {}

    def is_done(self) -> bool:
        return False

    def comment(self, text: str) -> None:
        pass

    def text(self, text: str, parent: Element) -> None:
        if text.isspace() and not parent.style.hidden_subtree:
            self.parts.append(text)
        elif parent.style.legible:
            self._write(text)

    def _write(self, text: str) -> None:
        text, style = escape(text, quote=False), self._open[-1][1]
        if not style.legible:  # it relied on something that the copy lacks, such as an attached background
            ink = "#000" if max(BLACK, WHITE, key=style.backdrop.colour.contrast) == BLACK else "#fff"
            text = f'<span style="color:{ink};font-size:{max(style.font_size, 13):g}px">{text}</span>'
        self.parts.append(text)

    def enter(self, element: Element, parent: Element) -> None:
        inherited, attributes = self._open[-1][1], dict(element.attributes)
        is_needless = element.tag in _WITHOUT_CONTENT or (
            element.tag in ("html", "body") and not element.declarations
        )
        if (
            element.style.hidden_subtree
            or is_needless
            or (element.tag == "img" and not self._keeps(element, attributes))
        ):
            self._open.append(("", inherited))
            return
        is_block = BY_TAG.get(element.tag, INLINE).gap >= Gap.LINE
        tag = (
            element.tag
            if element.tag in _TAGS
            else _REPLACEMENTS.get(element.tag, "div" if is_block else "span")
        )
        declarations, css = self._inline(element)
        style, box = self._styles.of(tag, declarations, inherited)
        # Without its position, a raised or separate number would run into its neighbour.
        if element.box.script != box.script:
            css += f";vertical-align:{({'^': 'super', '_': 'sub'}).get(element.box.script, 'baseline')}"
        if element.box.gap and not box.gap:
            css += ";display:inline-block" + ";text-decoration:line-through" * element.style.struck
        attributes["style"] = css.lstrip(";")
        allowed = _ATTRIBUTES["*"] | _ATTRIBUTES.get(tag, set())
        written = (
            f' {name}="{escape(_absolute(value or "") if name in ("href", "src") else value or "")}"'
            for name, value in attributes.items()
            if name in allowed and (value or name != "style")
        )
        self.parts.append(f"<{tag}{''.join(written)}>")
        self._open.append(("" if tag in _VOID_TAGS else f"</{tag}>", style))

    def leave(self, element: Element) -> None:
        self.parts.append(self._open.pop()[0])

    def _keeps(self, image: Element, attributes: dict[str, str | None]) -> bool:
        """Whether a picture stays one. Otherwise text takes its place, if it was visible."""
        if not image.style.shows_pictures:
            return False
        picture, source = self._pictures.describe(image), _absolute(attributes.get("src") or "")
        if _REMOTE.match(source):
            if picture.unseen:
                attributes["alt"] = picture.alt
            return True
        if source[:4].lower() == "cid:":
            name = self._images.get(source[4:]) or self._images.get(unquote(source[4:]).strip("<>"))
            text = f"[attached image: {name}]" if name else IMAGE
        else:
            text = picture.text
        if text:
            self._write(text)
        return False

    def _inline(self, element: Element) -> tuple[list[Declaration], str]:
        """The declarations that are kept, and their text. Each entry keeps the objects of its key alive."""
        if (key := (id(element.style.variables), *map(id, element.declarations))) not in self._inlined:
            kept = list(_kept(element))
            texts = [f"{each.name}:{_serialize(each.value)}" for each in kept]
            self._inlined[key] = kept, ";".join(reversed(dict.fromkeys(reversed(texts)))), element
        return self._inlined[key][:2]


def _kept(element: Element) -> Iterator[Declaration]:
    paints_text = is_clipped_to_text(Style(element.declarations, 0, element.style.variables))
    for name, written, *_ in element.declarations:
        if name not in _PROPERTIES or (paints_text and name.startswith("background")):
            continue
        value = resolve_variables(written, element.style.variables)
        if name == "background":  # its colour stays
            value = [token for token in value if url(token) is None or _is_safe(token)]
        if value and all(map(_is_safe, value)) and (name, keyword(value)) != ("display", "none"):
            yield Declaration(name, value, important=False, inline=True)


def _is_safe(token: Token) -> bool:
    """No negative length, no calculation that could give one, and no picture that is not on the web."""
    if (target := url(token)) is not None:
        return bool(_REMOTE.match(target))
    if token.type == "function":
        return bool(_FUNCTIONS.fullmatch(token.lower_name))
    if token.type in ("number", "percentage", "dimension"):
        return bool(token.value >= 0)
    return token.type in ("ident", "hash", "string") or token in (",", "/")


def _serialize(tokens: list[Token]) -> str:
    return " ".join(tinycss2.serialize([token]) for token in tokens)


def _absolute(address: str) -> str:
    address = address.strip()
    return f"https:{address}" if address.startswith("//") else address
