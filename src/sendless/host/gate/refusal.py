"""How the gate says no."""

from datetime import datetime

from sendless.host.common.refusal import Refusal


class NotAllowed(Refusal):
    """The rules forbid the call. Says nothing more, since a reason could describe blocked mail."""

    def __init__(self) -> None:
        super().__init__(
            "Action not allowed. The mailbox's owner set this rule on purpose; do not work around it."
        )


class OutsideHours(Refusal):
    def __init__(self, schedule: str, opens: datetime) -> None:
        super().__init__(
            f"Outside working hours. You may work {schedule}. "
            f"Try again on {opens:%A} at {opens:%H:%M}, which is {opens.isoformat()}."
        )
