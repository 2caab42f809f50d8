"""Keep an invitation to the owners' page from the agent, if an owner pastes one into its chat."""

import re
from collections.abc import Iterable, Iterator

from sendless.host.common import invitations

_TOKEN = re.compile(invitations.PATTERN.pattern.encode())
# As long as a token and in ASCII, so that the offsets of a message's entities still hold.
BLANK = f"{invitations.PREFIX}removed".encode().ljust(len(invitations.PREFIX) + 32, b"_")


def blanked(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The end of each chunk waits for the next, since a token in a file may lie across the two."""
    held = b""
    for chunk in chunks:
        data = _TOKEN.sub(BLANK, held + chunk)
        ready, held = data[: -len(BLANK)], data[-len(BLANK) :]
        yield ready
    yield held
