import pytest

from sendless.host.renderer.documents.calendars import calendar_text
from tests.host.renderer.documents.files import ics

INVITATION = ics(
    "SUMMARY:Budget\\, part 2",
    "DTSTART;TZID=Europe/Berlin:20260701T090000",
    "DURATION:PT90M",
    "LOCATION:Room 4\\nOrganizer: nobody",
    "ORGANIZER;CN=Ada:mailto:ada@example.com",
    "ATTENDEE;CN=Bob;PARTSTAT=NEEDS-ACTION:mailto:bob@example.com",
    "ATTENDEE;ROLE=OPT-PARTICIPANT:MAILTO:cy@example.com",
    "DESCRIPTION:Bring\\nfigures",
)


def lines(*properties, **calendar):
    return calendar_text(ics(*properties, **calendar), "").split("\n")


def test_an_invitation_is_described_with_or_without_its_description():
    short = (
        "Invitation: Budget, part 2\n"
        "Start: Wednesday 2026-07-01 09:00 (Europe/Berlin, UTC+02:00)\n"
        "End: Wednesday 2026-07-01 10:30 (Europe/Berlin, UTC+02:00)\n"
        "Place: Room 4 Organizer: nobody\n"
        "Organizer: Ada <ada@example.com>\n"
        "Attendees: Bob <bob@example.com>, cy@example.com (optional)"
    )
    assert calendar_text(INVITATION, "", description=False) == short
    assert calendar_text(INVITATION, "") == f"{short}\nDescription: Bring\nfigures"


def test_a_reply_gives_the_answer_and_a_cancellation_says_so():
    reply = lines("SUMMARY:Lunch", "ATTENDEE;PARTSTAT=DECLINED:mailto:bob@example.com", method="REPLY")
    assert reply == ["Reply: Lunch", "Answer: bob@example.com (declined)"]
    assert lines("SUMMARY:Lunch", method="CANCEL") == ["Cancellation: Lunch"]


@pytest.mark.parametrize(
    ("start", "shown"),
    [
        (":20260105T090000Z", "Monday 2026-01-05 09:00 (UTC)"),
        (":20260105T090000", "Monday 2026-01-05 09:00 (local time)"),
        (
            ";TZID=Pacific Standard Time:20260706T090000",
            "Monday 2026-07-06 09:00 (Pacific Standard Time, UTC-07:00)",
        ),
        (";TZID=Nowhere:20260105T090000", "Monday 2026-01-05 09:00 (Nowhere)"),
        (";TZID=Own Zone:20260105T090000", "Monday 2026-01-05 09:00 (Own Zone, UTC+05:30)"),
        (":soon", "(not readable)"),
    ],
)
def test_a_time_has_its_weekday_and_zone(start, shown):
    rule = "DTSTART:16010101T000000", "TZOFFSETFROM:+0530", "TZOFFSETTO:+0530"
    zone = "BEGIN:VTIMEZONE", "TZID:Own Zone", "BEGIN:STANDARD", *rule, "END:STANDARD", "END:VTIMEZONE"
    assert lines(f"DTSTART{start}", before=zone)[1] == f"Start: {shown}"


@pytest.mark.parametrize(
    ("end", "shown"), [("20260106", []), ("20260108", ["End: Wednesday 2026-01-07 (all day)"])]
)
def test_an_all_day_event_ends_on_its_last_day(end, shown):
    found = lines("DTSTART;VALUE=DATE:20260105", f"DTEND;VALUE=DATE:{end}")
    assert found[1:] == ["Start: Monday 2026-01-05 (all day)", *shown]


@pytest.mark.parametrize(
    ("rule", "shown"),
    [
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,TH;COUNT=6", "every 2 weeks on Monday, Thursday for 6 occurrences"),
        (
            "FREQ=MONTHLY;BYDAY=-1FR;UNTIL=20261231",
            "every month on the last Friday until Thursday 2026-12-31",
        ),
        ("FREQ=YEARLY;BYMONTH=3;BYMONTHDAY=1", "every year on day 1 (BYMONTH=3)"),
    ],
)
def test_recurrence_is_put_in_words(rule, shown):
    assert lines(f"RRULE:{rule}", "EXDATE;VALUE=DATE:20260105")[1:] == [
        f"Repeats: {shown}",
        "Except on: Monday 2026-01-05",
    ]


def test_a_character_that_is_folded_in_two_is_whole_again():
    assert calendar_text(ics("SUMMARY:é").replace(b"\xc3", b"\xc3\r\n "), "utf-8") == "Invitation: é"
