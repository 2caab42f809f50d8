"""Write values from a host as text that neither a terminal nor a spreadsheet acts on."""

import json
import re
from collections.abc import Iterable

from sendless.audit.escaping import printable

# In much of Europe a spreadsheet splits at semicolons, so a formula can also start after one.
_FORMULA = re.compile(r';(?=[ "]*[-=+@])')


def as_text(value: object) -> str:
    """A list is shown whole, however long, since it may be a mail's recipients."""
    if value is None:
        return ""
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    text = json.dumps(value) if isinstance(value, dict) else str(value)
    return text if text.isprintable() else printable(text)


def cells(values: Iterable[object]) -> list[str]:
    """Most rows need no change, and one look at a whole row shows that."""
    texts = [value if type(value) is str else "" if value is None else as_text(value) for value in values]
    row = ";".join(["", *texts])
    if row.isprintable() and not _FORMULA.search(row):
        return texts
    return [_FORMULA.sub(";'", f";{as_text(text)}")[1:] for text in texts]
