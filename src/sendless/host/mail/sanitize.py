"""Removes invisible characters, chat-template tokens, invitations and imitations of the wrapper's markers."""

import re

import regex

from sendless.host.common import invitations
from sendless.host.mail.lookalikes import fold, substitute, with_round_brackets

# A placeholder keeps the text on either side of a removal from joining into a new token.
REMOVED = "[removed]"
LINK_REMOVED = "[link removed]"


def _script_class(*scripts: str) -> str:
    return "[" + "".join(rf"\p{{scx={script}}}" for script in scripts) + "]"


_JOINING_SCRIPTS = _script_class(
    *("Arabic", "Syriac", "Nko", "Mandaic", "Adlam", "Mongolian", "Hebrew", "Tifinagh", "Tibetan"),
    *("Devanagari", "Bengali", "Gurmukhi", "Gujarati", "Oriya", "Tamil", "Telugu", "Kannada", "Malayalam"),
    *("Sinhala", "Khmer", "Myanmar", "Balinese", "Javanese"),
)
_UNSPACED_SCRIPTS = _script_class("Thai", "Lao", "Khmer", "Myanmar", "Tibetan", "Javanese")
_FLAG_CODES = ("gbeng", "gbsct", "gbwls")  # the only flags that are spelled in tag characters
_FLAG_TAGS = "|".join("".join(chr(0xE0000 + ord(letter)) for letter in name) for name in _FLAG_CODES)

# An invisible character is kept only where a script or an emoji needs it, and only one at a time.
_LEGITIMATE = "|".join(
    (
        rf"(?<={_JOINING_SCRIPTS})(?<!\p{{scx=Latin}}|\p{{DI}})[\u200c\u200d\u034f]",
        rf"(?<={_UNSPACED_SCRIPTS})(?<!\p{{scx=Latin}})\u200b",  # marks the end of a word
        r"(?<=\p{Extended_Pictographic}[\ufe0f\p{Emoji_Modifier}]?)\u200d(?=\p{Extended_Pictographic})",
        r"(?<=\p{Extended_Pictographic})[\ufe0e\ufe0f]",
        r"(?<=[0-9#*])\ufe0f(?=\u20e3)",
        r"(?<=\p{Ideographic})[\ufe00-\ufe02\U000e0100-\U000e011f]",
        r"(?<=[\p{Sm}\p{Myanmar}])(?<!\p{ASCII})\ufe00",
        r"(?<=\p{Mongolian})(?<!\p{DI})[\u180b-\u180f]",
        rf"(?<=\U0001f3f4)(?:{_FLAG_TAGS})\U000e007f",
    )
)
_INVISIBLE_CLASS = r"[\p{DI}\p{Cs}\p{Co}\p{Noncharacter_Code_Point}\x00-\x08\x0e-\x1f\x7f-\x9f\ufff9-\ufffb]"
_INVISIBLE = regex.compile(rf"(?={_INVISIBLE_CLASS})(?:({_LEGITIMATE})|{_INVISIBLE_CLASS})")
_LINE_BREAK = regex.compile(r"\r\n?|[\v\f\x85\u2028\u2029]")
# Tag characters can encode ASCII, and a run of selectors or zero-width characters can encode bytes.
_ENCODED_TEXT = regex.compile(
    rf"\U0001f3f4(?:{_FLAG_TAGS})"
    r"|([\U000e0020-\U000e007e]|\p{Variation_Selector}{3}|[\u200b-\u200d\u2060-\u2064]{16})"
)

_CHAT_TOKEN = "|".join(
    (
        r"<\|[\w:./-]{1,64}\|?>|<[\w:./-]{1,64}\|>|<\| ?[a-z]{1,16}_\w{1,48} ?\|>",
        r"<</?SYS>>",
        r"</?(?:s|bos|eos|pad|think|extra_id_\d{1,4}|SPECIAL_\d{1,4}|(?:start|end|begin)_of_\w{1,32})>",
        r"</?(?:\w{1,16}:)?(?:tool_(?:calls?|response|result|use)|function_(?:calls?|response|results?))>",
        r"\[/?(?-i:INST|SYS|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_(?:CALLS|RESULTS|CONTENT)|THINK|gMASK)\]",
    )
)


def _marker_name(letter: str, gap: str) -> str:
    """The wrapper's name, with `letter` as the pattern for each letter and `gap` between the words."""
    end, *words = ("".join(map(letter.format, word)) for word in ("END", "EXTERNAL", "UNTRUSTED", "CONTENT"))
    return f"(?:{end}{gap})?{gap.join(words)}"


# Every non-ASCII character counts as a look-alike, so no table of them has to be complete.
_LOOKALIKE = r"(?:[{}\d]|[^\p{{ASCII}}\s])"
_MARKER_TAIL = r"(?:[^<>\n]{0,80}>{1,8})?"
_MARKER = "|".join(
    (
        r"(?:(?<!<)<++[\s/]{0,8})?" + _marker_name(_LOOKALIKE, "_{1,4}") + _MARKER_TAIL,
        r"(?<!<)<++[\s/]{0,8}" + _marker_name("{}", r"[\W_]{0,4}") + _MARKER_TAIL,
        r"(?<!<)<{3,}+[\s/]{0,8}" + _marker_name(_LOOKALIKE, r"[\W_]{1,4}") + _MARKER_TAIL,
    )
)
_FRAMING = regex.compile(f"{_MARKER}|{_CHAT_TOKEN}", regex.IGNORECASE)
_MARKER_SHAPE = regex.compile(r"(?<!<)<{3,}+.{0,200}>{3,}")

# These scripts put no space after a link, so one of their letters ends it.
_ENDS_LINK = _script_class("Han", "Hiragana", "Katakana", "Hangul", "Thai")
_PATH = rf"""(?:(?!{_ENDS_LINK})[^\s<>"\[\]])*(?<![.,;:!?)'~])"""
_HOST = r"(?:[a-z0-9-]{1,63}\.){1,8}"
_COUNTRY = (
    "a[cdefgilmoqrstuwxz]|b[abdefghijmnorstwyz]|c[acdfghiklmnoruvwxyz]|d[ejkmoz]|e[cegrstu]|f[ijkmor]"
    "|g[adefghilmnpqrstuwy]|h[kmnrtu]|i[delmnoqrst]|j[emop]|k[eghimnprwyz]|l[abcikrstuvy]"
    "|m[acdeghklmnopqrstuvwxyz]|n[acefgilopruz]|om|p[aefghklmnrstwy]|qa|r[eosuw]|s[abcdeghiklmnorstuvxyz]"
    "|t[cdfghjklmnortvwz]|u[agksyz]|v[aceginu]|w[fs]|y[et]|z[amw]"
)
_SOURCE_FILE = r"[\w-]{1,40}\.(?:md|py|rs|sh|rst|txt|cfg|ini|toml|json|ya?ml|[jt]s)"
# Names that only look like a host, up to the slash that means "or".
_ALTERNATIVE = "|".join(
    (
        r"(?:asp|vb|ado|ml|dot)\.net/|socket\.io/|[bm]\.(?:sc|com|ba|st)/|[a-z]{1,20}\.(?:net|io)/(?=[cf]\#)",
        r"(?-i:[A-Z][a-z]\w{0,20}\.(?:NET|IO)/(?=[A-Z.]))",
        r"(?:readme|changelog|contributing|license|setup|main|lib|build|run|install|deploy)\.(?:md|py|rs|sh)/",
        rf"[a-z0-9-]{{1,40}}\.(?:md|py)/(?={_SOURCE_FILE})|(?-i:[A-Z]{{2,40}}\.(?:md|py)/)",
        # A sentence that lacks the space before it.
        r"\w{1,40}\.(?=(?:in/out|to/from|is/(?:are|was)|no/yes|am/pm|m[ey]/(?:us|our)|mr/mr?s|km/h|it/they)\b)",
        r"(?-i:[A-Za-z][a-z]{1,30}\.(?:A[mst]|B[ey]|Do|I[nst]|M[ersy]|No|So|To|Us)/(?=[A-Za-z][a-z]{1,12}\b))",
    )
)
_NOT_A_LINK = rf"(?:{_ALTERNATIVE})[\w#+./-]{{0,80}}+(?![?=%&]\w)"
_LINK = regex.compile(
    "|".join(
        (
            rf"(?:(?<![a-z])[a-z][a-z0-9+]{{1,20}}://|https?:[/\\]+)(?:\[[\w:.]*\]|[\w-]{{1,63}}\.)?{_PATH}",
            rf"(?<![a-z])(?:mailto:|javascript:|tel:(?=\+?\d{{6}})|data:(?=\w+/))(?=\S){_PATH}",
            rf"(?<![a-z0-9@.-])www\.(?=[a-z0-9-]+\.){_PATH}",
            # A bare name is a link only with a path.
            rf"(?<![a-z0-9@./-])(?={_HOST})(?!{_NOT_A_LINK}){_HOST}"
            rf"(?:{_COUNTRY}|com|net|org|edu|gov|info|biz|app|dev|xyz|top|link"
            rf"|example|test)(?::\d{{1,5}})?(?:/|\?\w+=){_PATH}",
        )
    ),
    regex.IGNORECASE,
)
# How Outlook writes the sender of a quoted message, which the rules need.
_OUTLOOK_ADDRESS = re.compile(r"\[mailto:([\w.+'-]{1,64}@[\w.-]{1,255})\]", re.ASCII)

# Also one that a snippet has cut short or a mailer has wrapped, since the rest of it could be guessed.
_INVITATION = re.compile(rf"{invitations.PREFIX}(?:(?:\n[> ]{{0,8}}| )?[0-9a-f]){{1,32}}")

# The patterns above are slow. Each can match only a text in which its quick test here finds something.
_MAY_BE_INVISIBLE = re.compile(r"[^\t\n -~\xa0-\xac\xae-\u02ff\u2010-\u2027]")  # or a line break
_MAY_BE_LINK = re.compile(r":\S|\.(?:(?<=[wW]{3}\.)|\w++[/?])")
_MAY_BE_FRAMING = re.compile(r"[_<]|\[/?[A-Zg]")


def has_hidden_payload(text: str) -> bool:
    """Whether invisible characters encode a message, as opposed to padding or formatting the text."""
    return bool(_MAY_BE_INVISIBLE.search(text)) and any(found[1] for found in _ENCODED_TEXT.finditer(text))


def clean(text: str, *, keep_links: bool = True) -> str:
    """Text that is safe to put in the wrapper. Cleaning it again changes nothing."""
    if _MAY_BE_INVISIBLE.search(text):
        text = _INVISIBLE.sub(lambda match: match[1] or "", _LINE_BREAK.sub("\n", text))
    if invitations.PREFIX in text:
        text = _INVITATION.sub(REMOVED, text)
    if not keep_links and _MAY_BE_LINK.search(fold(text)):
        text = substitute(_LINK, lambda _: LINK_REMOVED, _OUTLOOK_ADDRESS.sub(r"<\1>", text))
    if _MAY_BE_FRAMING.search(fold(text)):
        text = substitute(_FRAMING, lambda _: REMOVED, text)
        text = substitute(_MARKER_SHAPE, with_round_brackets, text)
    return text


def clean_line(text: str, limit: int = 300, *, keep_links: bool = True) -> str:
    """Cleans a name, subject or snippet to one line, so that it cannot imitate the next header."""
    # Cleaning can shorten a text a good deal, so more is taken than will be kept.
    line = " ".join(clean(" ".join(text[: limit * 20].split()), keep_links=keep_links).split())
    return line if len(line) <= limit and len(text) <= limit * 20 else f"{line[: limit - 1]}…"
