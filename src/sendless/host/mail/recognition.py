"""Finds where one text repeats others, however a mail program has wrapped, indented or marked it.

Time is linear in all the texts together, and memory in the one that is searched.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence

import regex

from sendless.host.mail.sanitize import LINK_REMOVED

Span = tuple[int, int]
Phrase = tuple[str, ...]

PHRASE_WORDS = 6  # fewer in a row are often chance
SENTENCE_WORDS = 3  # enough, where they make up a whole sentence or line
_GAP_CHARACTERS = 80  # between two copied passages, such as a link or a word that was changed

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"{regex.escape(LINK_REMOVED)}(*SKIP)(*FAIL)|[{_UNSPACED}]"
    rf"|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+(?:[.,]\d+)*",
    regex.VERSION1,
)
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[\n\u3002\uff01\uff1f]")
_DIGIT = re.compile(r"\d")


def copied_words(text: str, sources: Iterable[str], *, any_number: bool = False) -> list[Span]:
    """The words of `text` that are part of a phrase from a source, in order."""
    spans = [found.span() for found in _WORD.finditer(text)]
    words = _words(text, any_number)
    sizes = (PHRASE_WORDS, SENTENCE_WORDS)
    present = {hash(phrase) for size in sizes for phrase in _phrases(words, size)}
    copied: set[int] = set()
    very_short: set[Phrase] = set()
    for source in sources:
        source_words = _words(source, any_number)
        copied |= present.intersection(map(hash, _phrases(source_words, PHRASE_WORDS)))
        for sentence in (source_words, *(_words(each, any_number) for each in _SENTENCE_END.split(source))):
            if len(sentence) < PHRASE_WORDS:
                pieces = set(map(hash, _phrases(sentence, SENTENCE_WORDS)))
                copied |= pieces if pieces <= present else set()
        if 0 < len(source_words) < SENTENCE_WORDS:
            very_short.add(source_words)
    found = {
        spans[index]
        for size in sizes
        for first, phrase in enumerate(_phrases(words, size))
        if hash(phrase) in copied
        for index in range(first, first + size)
    }
    for line in re.finditer(".+", text) if very_short else ():
        if _words(line[0], any_number) in very_short:
            found.update(word.span() for word in _WORD.finditer(text, *line.span()))
    return sorted(found)


def without_copies(text: str, sources: Iterable[str], mark: str) -> str:
    """Puts `mark` in place of each run of sentences that has a phrase from a source.

    Any number matches any other. Otherwise what was removed would tell which of many guesses at a code or a
    price was right.
    """
    if not (copied := copied_words(text, sources, any_number=True)):
        return text
    ends = [0, *(found.end() for found in _SENTENCE_END.finditer(text)), len(text)]
    passages: list[Span] = []
    for first, last in copied:
        start, end = ends[bisect_right(ends, first) - 1], ends[bisect_left(ends, last)]
        if passages and start - passages[-1][1] <= _GAP_CHARACTERS:
            start = passages.pop()[0]
        passages.append((start, end))
    pieces, done = [], 0
    for start, end in passages:
        passage = text[start:end]
        pieces += [text[done:start], passage.replace(passage.strip(), mark)]
        done = end
    return "".join(pieces) + text[done:]


def _words(text: str, any_number: bool) -> Phrase:
    return tuple(
        "0" if any_number and _DIGIT.search(word) else unicodedata.normalize("NFKC", word).casefold()
        for word in _WORD.findall(text)
    )


def _phrases(words: Sequence[str], size: int) -> Iterator[Phrase]:
    return zip(*(words[offset:] for offset in range(size)), strict=False)
