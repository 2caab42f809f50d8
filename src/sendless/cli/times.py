"""The values of --since and --until."""

from datetime import UTC, datetime

from pydantic import TypeAdapter

from sendless.errors import BadInput
from sendless.host.policy import values


def parse_time(option: str, text: str) -> float:
    """An age, or a date or time, as seconds since the epoch."""
    try:
        if text.strip()[-1:].isalpha() and ":" not in text:
            age = values.duration(TypeAdapter(values.Age).validate_python(text))
            return (datetime.now(UTC) - age).timestamp()
        parsed = datetime.fromisoformat(text.strip())
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        step = 'Write "12h", "30d", "2026-01-31" or "2026-01-31T09:00+01:00".'
        raise BadInput(option, f"{text!r} is neither an age nor a time.", step) from None
