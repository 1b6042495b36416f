"""What a check found: the rule, the figures and the margin left."""

from typing import Literal

from skymarshal.airline.model import Record

Area = Literal["crew", "maintenance", "airports", "structure"]
Status = Literal["violation", "flagged", "inherited", "tight", "info"]


class Finding(Record, frozen=True, kw_only=True):
    """One rule applied to one subject. A negative margin is a broken limit.

    A `violation` is added or worsened by the plan. An `inherited` one was in the day already. A `flagged` one concerns
    a flight that has left, which no plan can change. `tight` is legal with little to spare.
    """

    status: Status
    topic: str  # a stable key, such as "duty_period" or "curfew"
    rule: str  # as a person would cite it
    subject: str  # a crew member, tail, airport, flight or shipment
    message: str
    value: float | None = None
    limit: float | None = None
    margin: float | None = None
    unit: str | None = None
    flights: tuple[str, ...] = ()
