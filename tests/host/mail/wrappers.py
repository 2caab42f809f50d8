"""Reads wrappers as a model would, with none of the gate's own code."""

import json
import re
import unicodedata

WRAPPED = re.compile(
    r'<<<EXTERNAL_UNTRUSTED_CONTENT id="([0-9a-f]{16})">>>\n(.*)\n'
    r'<<<END_EXTERNAL_UNTRUSTED_CONTENT id="\1">>>',
    re.DOTALL,
)
UNTRUSTED_KEY = re.compile(
    r"summary|headers|attachments|body|name|text|invitation|delivery_report|attached_mail_\d+"
)
_FRAMING = re.compile(
    r"(?i:external_untrusted_content|<\|\w+\|>|<start_of_turn>)|\[/?INST\]|<<SYS>>|<<<.{0,99}>>>"
)


def unwrap(text):
    found = WRAPPED.fullmatch(text)
    assert found, f"not one whole wrapper: {text[:80]!r}…{text[-80:]!r}"
    return found[2]


def unwrap_result(answer):
    """A tool's answer with the sender's texts unwrapped. Fails if one of them is not in a whole wrapper."""

    def unwrap_each(found):
        return {key: unwrap(value) if UNTRUSTED_KEY.fullmatch(key) else value for key, value in found.items()}

    return json.loads(answer, object_hook=unwrap_each)


def find_framing(text):
    """Markers and chat-template tokens, also those that show only after a tokenizer's normalization."""
    letters = unicodedata.normalize("NFKD", text)
    return _FRAMING.findall(
        "".join(char for char in letters if unicodedata.category(char) not in ("Mn", "Cf"))
    )
