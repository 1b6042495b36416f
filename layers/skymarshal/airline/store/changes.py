"""What a disruption's thread writes to a day: its facts, and its approved plan."""

import datetime as dt
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from skymarshal.airline.facts import Fact
from skymarshal.airline.model import Day
from skymarshal.airline.plan import Plan
from skymarshal.airline.store.store import DayStore


def with_facts(day: Day, report: str, facts: Sequence[Fact], supersedes: str | None = None) -> Day:
    """The day with `facts` as all that `report` states, and without those of the report that it supersedes."""
    others = {id: stated for id, stated in day.facts.items() if id not in (report, supersedes)}
    return replace(day, facts=others | {report: tuple(facts)} if facts else others)


def record_facts(
    store: DayStore, date: dt.date, report: str, facts: Sequence[Fact], supersedes: str | None = None
) -> int:
    """Record a report's facts, once: a late repeat does not bring back facts that were since cleared."""
    if supersedes:
        _forestall(store, date, supersedes)
    return store.change(date, f"facts:{report}", lambda day: with_facts(day, report, facts, supersedes))


def clear_facts(store: DayStore, date: dt.date, report: str) -> int:
    """Remove a report's facts for good, even if they are only recorded after this."""
    _forestall(store, date, report)
    return store.change(date, f"cleared:{report}", lambda day: with_facts(day, report, ()))


def _forestall(store: DayStore, date: dt.date, report: str) -> None:
    """Use up the key under which the report's facts are recorded, in case its thread has not got that far."""
    store.change(date, f"facts:{report}", lambda day: day)


def with_plan(day: Day, plan: Plan, key: str, at: dt.datetime) -> Day:
    """The day with the plan's records, marked as approved under `key`. Feed updates from before `at` yield to it."""
    stamps = {aspect: max(at, day.updated.get(aspect, at)) for aspect in _aspects(day, plan)}
    approved = dict.fromkeys(_keys(plan), key)
    return replace(plan.applied_to(day), approved=day.approved | approved, updated=day.updated | stamps)


def overwritten(plan: Plan, planned_on: Day, day: Day) -> dict[str, str]:
    """The plan's records that another approved plan has changed since `planned_on`, each with that plan's key."""
    return {key: by for key in _keys(plan) if (by := day.approved.get(key)) and by != planned_on.approved.get(key)}


def _keys(plan: Plan) -> list[str]:
    return [f"{name}/{record.id}" for name in plan.__struct_fields__ for record in getattr(plan, name)]


def _aspects(day: Day, plan: Plan) -> Iterator[str]:
    """What the plan changes, as the feed names it."""
    for flight in plan.flights:
        for name in ("departure", "arrival", "tail", "cancelled"):
            if getattr(flight, name) != getattr(day.flights.get(flight.id), name, None):
                yield f"{name}/{flight.id}"
    for duty in plan.duties:
        before = day.duties[duty.id].flights if duty.id in day.duties else ()
        yield from (f"crew/{id}" for id in sorted(set(before) ^ set(duty.flights)))
