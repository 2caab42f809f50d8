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
        return ", ".join([x if type(x) is str and x.isprintable() else as_text(x) for x in value])
    text = json.dumps(value) if isinstance(value, dict) else str(value)
    return text if text.isprintable() else printable(text)


def cells(values: Iterable[object]) -> list[str]:
    """A row or a column. Most need no change, which one look at the whole of it shows."""
    texts = [value if type(value) is str else "" if value is None else as_text(value) for value in values]
    whole = ";".join(["", *texts])
    if whole.isprintable() and not _FORMULA.search(whole):
        return texts
    return [_FORMULA.sub(";'", f";{as_text(text)}")[1:] for text in texts]
