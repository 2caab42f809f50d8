"""Refuse HTML that would load anything when its draft is opened, since a URL can carry mail to a stranger.

It goes by the source and not by a parsed tree, so that it holds for any parser and whatever follows the HTML.
"""

import re

from sendless.host.common.refusal import Refusal

_TAGS = (
    "a|abbr|address|b|big|blockquote|body|br|caption|center|cite|code|col|colgroup|dd|del|div|dl|dt|em|font|h[1-6]"
    "|head|hr|html|i|ins|kbd|li|mark|ol|p|pre|q|s|small|span|strike|strong|sub|sup|table|tbody|td|tfoot|th|thead"
    "|tr|tt|u|ul|wbr"
)
_ATTRIBUTES = (
    "align|bgcolor|border|cellpadding|cellspacing|class|color|colspan|dir|face|height|href|id|lang|rel|role"
    "|rowspan|scope|size|span|start|target|title|type|valign|value|width"
)
# With no other bracket, escape or entity, a style cannot spell url().
_CSS = r"(?:(?:rgb|hsl)a?\([\d\s.,%/]*+\)|[^()<>\\&{quote}])*+"
_STYLE = "|".join(f"{quote}{_CSS.format(quote=quote)}{quote}" for quote in "\"'")
_VALUE = r""""[^"<>]*+"|'[^'<>]*+'|[\w#%.-]++"""
_ATTRIBUTE = rf"style\s*+=\s*+(?:{_STYLE})|(?:{_ATTRIBUTES})\s*+=\s*+(?:{_VALUE})"
_HARMLESS = rf"/?(?:{_TAGS})(?:\s++(?:{_ATTRIBUTE}))*+\s*+/?>|!doctype html>|[\s\d=]"
_OTHER_MARKUP = re.compile(rf"<(?!{_HARMLESS})(\w{{0,20}})", re.IGNORECASE | re.ASCII)


def refuse_remote_content(html: str) -> None:
    if found := _OTHER_MARKUP.search(html):
        raise Refusal(
            f"body: the <{found[1]}> at character {found.start() + 1} could load something when the draft is "
            "opened. Use only text, links, lists and tables, with inline styles and no image or comment."
        )
