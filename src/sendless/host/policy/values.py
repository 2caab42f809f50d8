"""The values in rules and hours, checked as the site file is read."""

import re
import unicodedata
from datetime import time, timedelta
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator

from sendless.host.mail import addresses

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

AGE_UNITS = {"h": ("hour", 1), "d": ("day", 24), "w": ("week", 7 * 24), "y": ("year", 365 * 24)}

_SYSTEM_LABEL = re.compile(r"inbox|trash|bin|spam|sent|drafts?|unread|starred|important|chats?|category_\w+")


def duration(age: str) -> timedelta:
    return timedelta(hours=int(age[:-1]) * AGE_UNITS[age[-1]][1])


def is_label_within(label: str, parent: str) -> bool:
    """Whether a label is another, or nested in it. Gmail's names ignore case."""
    return f"{fold_text(label)}/".startswith(f"{fold_text(parent)}/")


def fold_text(text: str) -> str:
    """Normalizes case, width and spacing, and removes invisible characters, for comparison."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    return " ".join("".join(each for each in plain if unicodedata.category(each) != "Cf").split())


def _parse_age(value: object) -> str:
    words = "|".join(f"{letter}(?:{name[1:]}s?)?" for letter, (name, _) in AGE_UNITS.items())
    if not (found := re.fullmatch(rf"([1-9][0-9]{{0,3}}) ?({words})", str(value).strip().lower())):
        raise ValueError(
            f'{value!r} is not an age. Write hours, days, weeks or years: "12h", "30d", "2w" or "1y".'
        )
    return found[1] + found[2][0]


def _non_empty_list(value: object) -> object:
    """An empty list is rejected, since it could mean either no mail or all mail."""
    if value in ([], ()):
        raise ValueError("This is empty. Name at least one, or leave the key out.")
    return [value] if isinstance(value, str) else value


def _non_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("This has a blank entry, which would match all mail. Remove it.")
    return value.strip()


def _validate_user_label(name: str) -> str:
    if not 0 < len(name) <= 225 or name != name.strip() or not name.isprintable() or "," in name:
        raise ValueError(
            "a label's name has 1 to 225 printable characters, no comma and no space at its ends"
        )
    if _SYSTEM_LABEL.fullmatch(name.casefold()):
        raise ValueError(
            f'"{name}" is one of Gmail\'s own labels. Allow archive, mark or trash in a rule instead'
        )
    return name


def _parse_day(value: object) -> object:
    name = str(value).strip().lower()
    return name[:3] if name.capitalize() in DAY_NAMES else name


def _parse_time(value: object) -> time:
    """Accepts a TOML time or a string."""
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])(?::00)?", str(value).strip())):
        raise ValueError(f'"{value}" is not a time of day. Use the 24-hour clock, as in "09:00" or "17:30".')
    return time(int(found[1]) % 24, int(found[2]))


def _validate_zone(name: str) -> str:
    # The controller's disk may ignore case, and "localtime" is another zone on each machine.
    try:
        if all(part[:1].isupper() for part in name.split("/")) and ZoneInfo(name):
            return name
    except (KeyError, ValueError, OSError):
        pass
    raise ValueError(f'{name!r} is not a time zone. Use its IANA name, such as "Europe/Berlin" or "UTC".')


OneOrMore = BeforeValidator(_non_empty_list)
Address = Annotated[str, AfterValidator(addresses.validate_address)]
Age = Annotated[str, BeforeValidator(_parse_age)]
UserLabel = Annotated[str, AfterValidator(_validate_user_label)]
Pattern = Annotated[str, AfterValidator(addresses.validate_pattern)]
Text = Annotated[str, AfterValidator(_non_blank)]
TimeOfDay = Annotated[time, BeforeValidator(_parse_time)]
Weekday = Annotated[Day, BeforeValidator(_parse_day)]
Zone = Annotated[str, AfterValidator(_validate_zone)]
