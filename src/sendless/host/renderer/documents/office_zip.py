"""Opens the zip file that holds a .docx or an .xlsx, and parses its XML parts."""

import posixpath
from collections.abc import Iterator
from functools import lru_cache
from io import BytesIO
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from defusedxml.ElementTree import iterparse as defused_iterparse

from sendless.host.renderer.documents.result import MAX_PART_BYTES, MAX_UNPACKED_BYTES, Reason, Unreadable


class Relation(NamedTuple):
    kind: str
    target: str  # a part's name, or a hyperlink's address


@lru_cache(4096)
def _local(name: str) -> str:
    return name.rpartition("}")[2]


def is_on(value: str | None) -> bool:
    return value in ("1", "true", "on")


def attribute(element: Element | None, path: str, name: str = "val") -> str | None:
    found = None if element is None else element.find(path)
    return None if found is None else found.get(name)


def switch(element: Element | None) -> bool:
    """An element such as <strike/> is on unless its value says otherwise."""
    return element is not None and is_on(element.get("val", "1"))


class OfficeZip:
    """Names lose their namespace, which differs between the strict and the usual form of each format."""

    def __init__(self, data: bytes) -> None:
        self._zip = ZipFile(BytesIO(data))
        self._parts = {each.filename.replace("\\", "/").lower(): each for each in self._zip.infolist()}
        self.main = self.related("", "officeDocument")
        if not self.main:
            raise Unreadable(Reason.UNSUPPORTED if "mimetype" in self._parts else Reason.ARCHIVE)
        if not self.main.endswith(".xml"):
            raise Unreadable(Reason.UNSUPPORTED)
        # zipfile stops at the declared size, so a false one gains nothing.
        if sum(each.file_size for each in self._parts.values()) > MAX_UNPACKED_BYTES:
            raise Unreadable(Reason.UNPACKS_TOO_LARGE)

    def _open(self, name: str) -> IO[bytes]:
        if self._parts[name].compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # others unpack without bound
            raise Unreadable(Reason.BROKEN)
        return self._zip.open(self._parts[name])

    def root_tag(self, name: str) -> str:
        """Raises on a DTD. Entities can be declared only before the root, so a faster parser can follow."""
        with self._open(name) as file:
            return _local(next(iter(defused_iterparse(file, ("start",), forbid_dtd=True)))[1].tag)

    def tree(self, name: str) -> Element:
        """An empty element, if there is no such part."""
        if name not in self._parts:
            return Element("")
        if self._parts[name].file_size > MAX_PART_BYTES:
            raise Unreadable(Reason.PART_TOO_LARGE)
        self.root_tag(name)
        with self._open(name) as file:
            root = ElementTree.parse(file).getroot()
        for element in root.iter():
            element.tag = _local(element.tag)
            if items := element.items():
                element.attrib = {_local(key): value for key, value in items}
        return root

    def stream(self, name: str, *tags: str) -> Iterator[Element]:
        """The elements with these tags. Each is emptied when the next is asked for."""
        if name not in self._parts:
            return
        self.root_tag(name)
        with self._open(name) as file:
            for _, element in ElementTree.iterparse(file):
                element.tag = tag = _local(element.tag)
                if tag in tags:
                    yield element
                    element.clear()

    def tail(self, name: str, size: int) -> bytes:
        with self._open(name) as file:
            file.seek(max(0, self._parts[name].file_size - size))
            return file.read(size)

    def relations(self, name: str) -> dict[str, Relation]:
        folder, base = posixpath.split(name)
        found = {}
        for each in self.tree(posixpath.join(folder, "_rels", f"{base}.rels")):
            kind, target = posixpath.basename(each.get("Type", "")), each.get("Target", "")
            if kind != "hyperlink":
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/").lower()
            found[each.get("Id", "")] = Relation(kind, target)
        return found

    def related(self, name: str, kind: str) -> str:
        return next((each.target for each in self.relations(name).values() if each.kind == kind), "")
