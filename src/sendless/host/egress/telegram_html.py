"""Rewrite a message's HTML so that no link hides its target."""

import html
import re

_TAG = re.compile(r"(<[^<>]*>)")
_FORMATTING = re.compile(
    r"</?(b|strong|i|em|u|ins|s|strike|del|code|pre|blockquote|tg-spoiler)>|<blockquote expandable>"
    r'|<code class="language-[\w+#.-]{1,40}">|<span class="tg-spoiler">|</span>'
)
_DECORATION = re.compile(r"</?tg-(emoji|time)\b[^>]*>")  # Each has the text to show in its place.
_LINK = re.compile(r'<a\s+href="([^"]*)"\s*>')


def show_link_targets(text: str) -> str:
    """Every `<` of the result begins a formatting tag, so Telegram's parser can find no link in it."""
    pieces: list[str] = []
    target, label_start = "", 0
    for piece in _TAG.split(text):
        if link := _LINK.fullmatch(piece):
            target, label_start = html.unescape(link[1]), len(pieces)
        elif piece == "</a>":
            if target and target != html.unescape("".join(pieces[label_start:])):
                pieces.append(f" ({html.escape(target, quote=False)})")
            target = ""
        elif _FORMATTING.fullmatch(piece):
            pieces.append(piece)
        elif not _DECORATION.fullmatch(piece):
            pieces.append(piece.replace("<", "&lt;").replace(">", "&gt;"))
    return "".join(pieces)
