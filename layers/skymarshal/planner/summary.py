"""A plan in a line, for a duty manager."""

from typing import NamedTuple

from skymarshal.airline import schedule
from skymarshal.airline.facts import FlightCancelled
from skymarshal.airline.plan import Plan, Situation

_NAMED = 2  # more than this are counted instead


class Summary(NamedTuple):
    """What a plan chooses to do. A cancellation that was reported is not its choice."""

    cancelled: tuple[str, ...]
    swapped: tuple[tuple[str, str], ...]  # each flight with its new tail
    added: tuple[str, ...]
    delays: tuple[tuple[str, int], ...]
    reserves: int

    @classmethod
    def of(cls, situation: Situation, plan: Plan) -> "Summary":
        day = situation.day
        given = {fact.flight for fact in situation.facts if isinstance(fact, FlightCancelled)}
        flown = [(f, day.flights[f.id]) for f in plan.flights if f.id in day.flights and not f.cancelled]
        return cls(
            cancelled=tuple(f.number for f in plan.flights if f.cancelled and f.id not in given),
            swapped=tuple((new.number, new.tail or "") for new, old in flown if new.tail != old.tail),
            added=tuple(f"{f.origin}-{f.destination}" for f in plan.flights if f.id not in day.flights),
            delays=tuple(
                (new.number, schedule.minutes_between(old.departure, new.departure))
                for new, old in flown
                if new.departure > old.departure
            ),
            reserves=sum(bool(duty.flights) and not day.duties[duty.id].flights for duty in plan.duties),
        )

    def adds_nothing_to(self, cheaper: "Summary") -> bool:
        """Whether a manager has no reason to choose this plan: it does no less of anything than a cheaper one."""
        return all(mine >= theirs for mine, theirs in zip(self._counts, cheaper._counts, strict=True))

    @property
    def _counts(self) -> tuple[int, ...]:
        """Coarse enough that one flight more or less among many is no difference."""
        longest = max((minutes for _, minutes in self.delays), default=0)
        counts = (len(self.cancelled), len(self.swapped), len(self.added), len(self.delays), self.reserves)
        return (*(count.bit_length() for count in counts), (longest // 60).bit_length())

    @property
    def title(self) -> str:
        actions = []
        if self.cancelled:
            actions.append(f"cancel {_flights(self.cancelled)}")
        if self.swapped:
            tails = list(dict.fromkeys(tail for _, tail in self.swapped))
            to = tails[0] if len(tails) == 1 else "other aircraft"
            actions.append(f"move {_flights(tuple(number for number, _ in self.swapped))} to {to}")
        if self.added:
            actions.append(
                f"add a flight {self.added[0]}" if len(self.added) == 1 else f"add {len(self.added)} flights"
            )
        if self.delays:
            hours, minutes = divmod(max(minutes for _, minutes in self.delays), 60)
            longest = f"{hours} h {minutes:02}".removesuffix(" 00") if hours else f"{minutes} min"
            up_to = "up to " if len({minutes for _, minutes in self.delays}) > 1 else ""
            actions.append(f"delay {_flights(tuple(number for number, _ in self.delays))} by {up_to}{longest}")
        if self.reserves:
            actions.append(f"call {self.reserves} reserve{'s' * (self.reserves > 1)}")
        title = ", ".join(actions) or "keep all other flights as they are"
        return title[0].upper() + title[1:]


def _flights(numbers: tuple[str, ...]) -> str:
    named = len(numbers) <= _NAMED and len(set(numbers)) == len(numbers)
    return " and ".join(numbers) if named else f"{len(numbers)} flights"
