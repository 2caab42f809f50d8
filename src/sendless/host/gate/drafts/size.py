"""Whether Gmail can store a draft. gog uploads it as JSON, so its files are in base64 twice."""

import math
import quopri

from sendless.host.gate.drafts.content import Content

MAX_UPLOAD_BYTES = 35 * 2**20  # Google's limit for an upload. It gives no other for JSON.
_OTHER_HEADERS = 32 * 2**10  # mostly for References


def upload_bytes(content: Content) -> int:
    """A little more than the request that gog will make."""
    names = [content.subject, *(text for _, person in content.recipients for text in person)]
    names += [file.name for file in content.files] * 2
    headers = _OTHER_HEADERS + sum(100 + 4 * len(name.encode()) for name in names)
    text = quopri.encodestring(content.text.encode()) + content.html.encode()  # gog does not encode HTML
    files = sum(math.ceil(len(file.data) / 57) * 78 for file in content.files)  # 57 bytes to a line
    return (headers + len(text) + text.count(b"\n") + files) * 4 // 3
