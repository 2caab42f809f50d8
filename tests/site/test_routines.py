"""The keys for routines and for notices to the owner's chat."""

import json

import pytest

from sendless.errors import BadInput
from sendless.openclaw.config import read_settings
from sendless.openclaw.owners_chat import check_chat, owners_chat
from sendless.roles.services import gate, schedule
from sendless.site.clock_times import ClockTimes
from sendless.site.layout import Target
from tests.roles.targets import PLATFORM
from tests.site.sample import site
from tests.workflows.chatting import EXAMPLE

ZONE = 'timezone = "Europe/Berlin"'
HOURS = 'hours = { timezone = "Europe/Berlin", days = ["mon", "tue"], start = "09:00", end = "17:00" }'
TOKEN = {"source": "env", "provider": "default", "id": "TELEGRAM_BOT_TOKEN"}


def routines(*tables):
    return "schedules = [" + ", ".join(f'{{ prompt = "Go", {keys} }}' for keys in tables) + "]"


def at(when):
    return routines(f'name = "Brief", when = "{when}"')


HOURLY = routines('name = "Sweep", every = "1h"')


@pytest.fixture
def target(tmp_path):
    def make(*keys, **telegram):
        settings = read_settings(EXAMPLE)
        settings["channels"]["telegram"] |= telegram
        (tmp_path / "assistant.json5").write_text(json.dumps(settings))
        secrets = '.json5", secrets = ["ANTHROPIC_API_KEY", "TELEGRAM_BOT_TOKEN"]'
        edits = ("tools =", "\n".join((*keys, "tools =")), '.json5"', secrets)
        return Target(site(*edits, folder=tmp_path), "mail1", PLATFORM)

    return make


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("weekdays at 07:30", "weekdays at 07:30"),
        ("Every weekday at 7:30 a.m.", "weekdays at 07:30"),
        ("Mon\u2013Fri 7.30", "weekdays at 07:30"),
        (" monday to friday,\u00a07:30\u202fAM ", "weekdays at 07:30"),
        ("at 07:30:00 on weekdays", "weekdays at 07:30"),
        ("mon, thu at 9:00", "Mondays and Thursdays at 09:00"),
        ("Thurs. & Mondays @ 9am", "Mondays and Thursdays at 09:00"),
        ("tues/weds 12pm", "Tuesdays and Wednesdays at 12:00"),
        ("fri-mon at noon", "Mondays, Fridays, Saturdays and Sundays at 12:00"),
        ("sat and sun at 12:30am", "weekends at 00:30"),
        ("daily at 18:00", "every day at 18:00"),
        ("weekday mornings at 7:30", "weekdays at 07:30"),
        ("every evening at 6pm", "every day at 18:00"),
        ("7:30am", "every day at 07:30"),
        ("each day at 18h30", "every day at 18:30"),
        ("weekdays at 5pm and 08:00", "weekdays at 08:00 and 17:00"),
        ("8:00, 12:00, 17:00", "every day at 08:00, 12:00 and 17:00"),
    ],
)
def test_days_and_times_are_read_as_people_write_them(written, meant):
    assert str(ClockTimes.parse(written)) == meant
    assert ClockTimes.parse(meant) == ClockTimes.parse(written)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("weekdays at 7", "morning or evening"),
        ("5:30 and 8:30pm", "morning or evening"),
        ("every evening at 6:30", "Add am or pm"),
        ("daily at 18", 'Write "18:00"'),
        ("mon at midnight", "start of the day or its end"),
        ("mon at 12am", "start of the day or its end"),
        ("mon at 24:00", "start of the day or its end"),
        *((text, "not a time of day") for text in ("25:00", "7:60", "7:5", "13pm", "0730", "7.5")),
        ("weekdays", "no time of day"),
        ("", "no time of day"),
        ("every 2 hours", "is an interval"),
        ("every 30m", "is an interval"),
        ("every other monday at 9:00", '"other" is not a day'),
        ("weekly at 9:00", '"weekly" is not a day'),
        ("daily except sun at 9:00", '"except" is not a day'),
        ("t, s at 9:00", '"t" is not a day'),
        ("mon- at 9:00", "is not a day"),
        ("daily at 7:30 CET", "The zone goes in `timezone`"),
        ("daily at 07:30+01:00", "second routine"),
        ("mon at 9:00, thu at 10:00", "second routine"),
        ("9:00-17:00", "second routine"),
        ("07:30:15", "second routine"),
        ("30 7 * * 1-5", "second routine"),
    ],
)
def test_what_has_no_reading_or_two_is_refused(written, words):
    with pytest.raises(ValueError, match=words):
        ClockTimes.parse(written)


@pytest.mark.parametrize(
    ("keys", "place", "words"),
    [
        ([at("daily at 7:30")], "schedules[1].when", "needs a time zone"),
        ([ZONE, at("daily at 7")], "schedules[1].when", "morning or evening"),
        ([HOURS, at("daily at 9:00 and 17:00")], "schedules[1].when", "17:00 .* would never happen"),
        ([HOURS, at("weekends at 10:00")], "schedules[1].when", "only on Monday and Tuesday"),
        ([HOURS, 'timezone = "Asia/Tokyo"', at("daily at 10:00")], "schedules[1].when", "never happen"),
        ([routines('name = "a"')], "schedules[1]", "either when"),
        ([ZONE, routines('name = "a", every = "1h", when = "9:00"')], "schedules[1]", "not both"),
        ([routines('name = " ", every = "1h"')], "schedules[1].name", "not a name"),
        ([routines('name = "a", evry = "1h"')], "schedules[1]", 'mean "every"'),
        (
            [routines('name = "A b", every = "1h"', 'name = "a-b", every = "2h"')],
            "schedules[2].name",
            "too like",
        ),
        (
            ['schedule = { every = "1h", prompt = "Go" }', routines('name = "Schedule", every = "1h"')],
            "schedules[1].name",
            "`schedule` key",
        ),
        (["notify_chat = true", 'network = "open"'], "notify_chat", "Remove network"),
        (["notify_chat = true", 'allow_hosts = ["api.telegram.org"]'], "notify_chat", "out of allow_hosts"),
        (["chat = 123456789"], "chat", "Nothing would be written"),
        ([HOURLY, 'chat = "@dana"'], "chat", "not a chat's id"),
        ([HOURLY, "chat = 555"], "chat", "do not name the chat 555"),
    ],
)
def test_a_bad_key_is_named_with_its_cause(target, keys, place, words):
    with pytest.raises(BadInput, match=words) as caught:
        check_chat(target(*keys).agents[0])
    assert caught.value.place.endswith(f"agents.assistant.{place}")


def test_the_chat_is_the_only_one_that_the_settings_name_or_the_one_chosen(target):
    two = {"allowFrom": ["123456789", "tg:42"]}
    assert owners_chat(target(HOURLY).agents[0]) == ("default", "123456789")
    assert owners_chat(target(HOURLY, "chat = 42", **two).agents[0]) == ("default", "42")
    second_bot = {"accounts": {"work": {"botToken": TOKEN, "allowFrom": [7]}}}
    assert owners_chat(target(HOURLY, 'chat = "7"', **second_bot).agents[0]) == ("work", "7")
    with pytest.raises(BadInput, match="one of 123456789, 42"):
        check_chat(target(HOURLY, **two).agents[0])
    with pytest.raises(BadInput, match="name no Telegram chat"):
        check_chat(target(HOURLY, enabled=False).agents[0])


def test_a_routines_name_and_prompt_reach_no_unit_and_a_pause_holds_it_down(target):
    odd = 'name = "Q&A: 50% $HOME", when = "mon, sat at 9am and 4pm"'
    host = target(HOURS, routines(odd, 'name = "朝", every = "90m"'))
    [agent] = host.agents
    assert [(x.name, x.when) for x in schedule.queries(agent)] == [
        ("Q&A: 50% $HOME", "Mondays and Saturdays at 09:00 and 16:00 (Europe/Berlin)"),
        ("朝", "every 90 minutes"),
    ]
    files = (x for each in schedule.schedules.instances(host) for x in each.describe())
    units = {x.path.rpartition("/")[2]: x.content for x in files if "/systemd/" in x.path}
    assert len(units) == 4
    for name, text in units.items():
        assert (name + text).isascii()
        assert not {"$", "%"} & set(text)
        assert "ConditionPathExists=!/var/lib/sendless-paused/assistant" in text
    assert (
        "[Timer]\nOnCalendar=Mon,Sat *-*-* 09:00:00 Europe/Berlin\n"
        "OnCalendar=Mon,Sat *-*-* 16:00:00 Europe/Berlin\nAccuracySec=1\n"
    ) in units["sendless-routine@assistant-q-a-50-home.timer"]


def test_a_name_has_the_same_units_however_its_accents_are_encoded(target):
    names = ("F\u00fcr \U0001f469\u200d\U0001f4bb", "Fu\u0308r \U0001f469\u200d\U0001f4bb")
    [unit] = {target(routines(f'name = "{x}", every = "1h"')).agents[0].routines[0].unit for x in names}
    assert unit.startswith("sendless-routine@assistant-fur-")


def test_an_agent_with_a_routine_is_scheduled_to_its_gate(target):
    assert [gate.gate_config(x, x.agents[0]).scheduled for x in (target(HOURLY), target())] == [True, False]
