"""Works out the labels of a Word document's lists, which the file does not store."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

from sendless.host.renderer.documents.office_zip import attribute, switch

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_MAX_SPELLED = 4000
_MAX_LABEL_LENGTH = 100


class Numbering:
    def __init__(self, root: Element) -> None:
        self.lists = {each.get("numId"): each for each in root.iterfind("num")}
        self.definitions = {each.get("abstractNumId"): each for each in root.iterfind("abstractNum")}
        self.by_style = {attribute(each, "styleLink"): each for each in self.definitions.values()}
        self.counts: dict[Element, dict[int, int]] = defaultdict(dict)  # lists of one definition count on
        self.begun: set[tuple[str, int]] = set()

    def next_label(self, list_id: str, depth: int) -> tuple[str, Element | None]:
        """The label of a list's next item, and the label's own formatting."""
        own = self.lists.get(list_id)
        definition = self.definitions.get(attribute(own, "abstractNumId"))
        if style := attribute(definition, "numStyleLink"):
            definition = self.by_style.get(style)
        if own is None or definition is None:
            return "", None
        found = [*definition.findall("lvl"), *own.findall("lvlOverride/lvl")]
        levels = {int(each.get("ilvl", 0)): each for each in found}
        if (level := levels.get(depth)) is None:
            return "", None
        counts = self.counts[definition]
        for each in range(min(depth, 9)):
            counts.setdefault(each, _start(levels.get(each)))
        restart = attribute(own, f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (list_id, depth) not in self.begun:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else _start(level)
        self.begun.add((list_id, depth))
        for deeper in [each for each in counts if each > depth]:
            if attribute(levels.get(deeper), "lvlRestart") != "0":
                del counts[deeper]

        def number(match: re.Match[str]) -> str:
            index = int(match[1]) - 1
            form = "" if switch(level.find("isLgl")) else attribute(levels.get(index), ".//numFmt")
            return _spell(counts.get(index, 1), form or "")

        if attribute(level, "numFmt") == "bullet":
            return "-", None
        pattern = (attribute(level, "lvlText") or "")[:_MAX_LABEL_LENGTH]
        return re.sub("%([1-9])", number, pattern), level.find("rPr")


def _start(level: Element | None) -> int:
    return int(attribute(level, "start") or 0)


def _spell(number: int, form: str) -> str:
    text = "" if form == "none" else f"{number:02}" if form == "decimalZero" else str(number)
    if form.endswith("Letter") and 0 < number < _MAX_SPELLED:
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif form.endswith("Roman") and 0 < number < _MAX_SPELLED:
        text = ""
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if form.startswith("upper") else text
