"""Finding copied text, with and without the marks of a quotation."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sendless.host.mail.quotes import REPEATED, quoted_senders, without_quotes, without_repeats
from sendless.host.mail.recognition import without_copies

ADVICE = (
    "Dear Olive,\n\nHaving read the lease twice, I think that clause nine cannot be enforced. "
    "We would settle at 84,000. Do not mention the survey to anyone on their side.\n\nIda"
)
HEADINGS = {
    "outlook, swedish": "Från: Ida <ida@law.example>\nSkickat: den 7 december 2026 09:00\nTill: Nora",
    "outlook, bold": "*Od:* Ida <ida@law.example>\n*Wysłano:* 7 grudnia 2026 09:00\n*Do:* Nora",
    "outlook, french": "De : Ida [mailto:ida@law.example]\nEnvoyé : lundi 7 décembre 2026 09:00\nÀ : Nora",
    "thunderbird": "---- Välitetty ----\nAihe: \tTerms\nPäiväys: \t7 Dec 2026\nLähettäjä: \tida@law.example",
    "japanese": "差出人：Ida <ida@law.example>\n日時：2026年12月7日 9:00\n件名：Terms",
    "one line": "  ----- Videresendt melding ----- Fra: Ida <ida@law.example>Til: Nora Emne: Terms",
    "attribution": "7.12.2026, 09:00 пользователь Ida <ida@law.example> написал:",
    "gmail": "---------- Forwarded message ---------\nFrom: Ida <ida@law.example>\nDate: Mon, 7 Dec 2026",
}


def screened(text, *sources):
    return without_copies(text, sources or [ADVICE], "[x]")


@pytest.mark.parametrize(
    "copy",
    [
        ADVICE,
        ADVICE.upper(),
        textwrap.indent(textwrap.fill(ADVICE, 23), "| "),
        ADVICE.replace(" ", "\xa0"),
        ADVICE.replace("lease", "lease [link removed]").replace("cannot", "*cannot*"),
        ADVICE.replace("twice", "three times").replace("survey", "report"),
        "We would settle at 84,000.",
        "she thinks that clause nine cannot be enforced, so there",
    ],
    ids=lambda copy: copy[:24],
)
def test_a_copy_is_removed_however_it_is_laid_out_and_the_words_round_it_stay(copy):
    shown = screened(f"Here is her view.\n{copy}\nWhat do you make of it?").lower()
    assert [word for word in ("clause", "settle", "84,000", "mention", "side") if word in shown] == []
    assert (shown[:18], shown[-23:]) == ("here is her view.\n", "what do you make of it?")


@pytest.mark.parametrize(
    "own", ["Dear Olive,\n\nI think that we should settle.", "The survey is on their side.", "Ida", ""]
)
def test_a_few_words_in_common_are_not_a_copy(own):
    assert screened(own) == own


def test_a_language_without_spaces_is_recognized():
    assert (
        screened("承知しました。\n和解金は八万四\n千円です。", "山田様。和解金は八万四千円です。")
        == "承知しました。\n[x]"
    )


def test_a_message_of_a_word_or_two_is_recognized_only_as_a_whole_line():
    assert screened("He wrote\n  Guilty!\nIs he guilty?", "Guilty.") == "He wrote\n  [x]\nIs he guilty?"


@pytest.mark.parametrize(("code", "wrong"), [("481516", "999999"), ("K7Q2", "ZZ99")])
def test_what_is_removed_does_not_tell_a_right_guess_at_a_code_from_a_wrong_one(code, wrong):
    source = f"Your code is {code}."
    assert screened(source, source) == screened(f"Your code is {wrong}.", source) == "[x]"


@given(st.text(" \n.>aé字1"), st.text(" \n.>aé字1"))
def test_a_text_that_is_pasted_whole_leaves_no_word(before, middle):
    source = f"first {middle} last".replace("\n", " ")
    shown = screened(f"{before}\n{source}\n", source)
    assert ("first" in shown, "last" in shown) == (False, False)


@pytest.mark.parametrize("heading", HEADINGS.values(), ids=HEADINGS)
def test_a_heading_is_known_by_its_shape_in_any_language(heading):
    text = f"See below.\n\n{heading}\n\nWe would settle."
    assert (without_quotes(text), quoted_senders(text)) == ("See below.", {"ida@law.example"})
    assert quoted_senders(textwrap.indent(text, "> > ")) == {"ida@law.example"}


@pytest.mark.parametrize(
    "own",
    [
        "Ask ida@law.example about this:\nthe lease.",
        "Tel: 020 7946 0000\nMail: ida@law.example\nWeb: law.example",
        "When: 7 December 2026, 09:00\nWhere: Room 2\nBring: boots",
        "----------\nNote: this is a rule, and no heading.",
    ],
)
def test_a_persons_own_lines_are_no_heading(own):
    assert (without_quotes(own), quoted_senders(own)) == (own, set())


def test_a_closing_quotation_of_an_earlier_message_is_folded_but_not_a_line_that_was_changed():
    earlier = (
        "The delivery is on Friday before noon.\nThe price is 900 for the lot.\nCall me if that is a problem."
    )
    quoted = "Agreed.\n\nOn Monday, Ida wrote:\n" + textwrap.indent(earlier, "> ")
    assert without_repeats(quoted, earlier) == f"Agreed.\n\nOn Monday, Ida wrote:\n{REPEATED}"
    assert "> The price is 90 for the lot." in without_repeats(quoted.replace("900", "90"), earlier)
    assert without_repeats(quoted, "Another message altogether.") == quoted


def test_a_short_quotation_that_is_answered_beneath_stays():
    text = "> Can you come on Friday or on Monday?\nThe second.\n"
    assert without_repeats(text, "Can you come on Friday or on Monday?") == text
