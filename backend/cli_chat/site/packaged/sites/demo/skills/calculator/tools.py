"""The demo's tool. Every public function in a skill's tools.py is offered to the model."""

from typing import Annotated

from pydantic import Field

from cli_chat import tool

Clock = Annotated[str, Field(pattern=r"^([01]?\d|2[0-3]):[0-5]\d$", description="Such as 22:00")]


@tool(read_only=True)
def shift_pay(
    start: Clock,
    end: Clock,
    break_minutes: Annotated[int, Field(ge=0)] = 0,
    hourly_rate: Annotated[float, Field(ge=0)] | None = None,
) -> dict[str, float]:
    """The paid hours of a shift, which may run past midnight, and its wage if a rate is given."""
    minutes = (_minutes(end) - _minutes(start)) % (24 * 60) - break_minutes
    if minutes <= 0:
        raise ValueError("the shift must be longer than its break")
    hours = minutes / 60
    wage = {} if hourly_rate is None else {"wage": round(hours * hourly_rate, 2)}
    return {"paid_hours": round(hours, 2), **wage}


def _minutes(clock: str) -> int:
    hours, minutes = clock.split(":")
    return 60 * int(hours) + int(minutes)
