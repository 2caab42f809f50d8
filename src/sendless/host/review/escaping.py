"""Spells out the characters that an approver would not see, or that would change what they see."""

import regex

# Control, invisible and bidirectional characters, and stacks of combining marks that cover the line above.
UNSAFE = regex.compile(r"[\p{C}\p{DI}\p{Zl}\p{Zp}]|(?<=\p{M}{3})\p{M}")


def escaped(text: str) -> str:
    return UNSAFE.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)
