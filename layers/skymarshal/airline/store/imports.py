"""Replaces days with imported ones, keeping what was reported, approved or has already happened."""

import datetime as dt
import uuid
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from skymarshal.airline.midnight import ON_FLIGHTS, ONE_DAY, beside, flights_of, pooled, with_named
from skymarshal.airline.model import Day, Duty, Flight, Itinerary, Shipment
from skymarshal.airline.store.snapshot import Snapshot
from skymarshal.airline.store.store import DayStore
from skymarshal.airline.store.stored import Entry
from skymarshal.errors import BadInput, Refused

MAX_DATES = 1000


def import_days(store: DayStore, days: Sequence[Day], *, key: str | None = None) -> int:
    """Store all of the days or none, and return the new version. With a `key`, a repeat does nothing."""
    if store.source:
        raise Refused("Days are read from the airline's own source here, so nothing can be imported")
    if not days or not all(day.flights for day in days):
        raise BadInput("Nothing was imported: a day needs at least one flight")
    if len(days) > MAX_DATES:
        raise BadInput(f"Nothing was imported: the limit is {MAX_DATES:,} dates at once")
    now = dt.datetime.now(dt.UTC)
    new = {day.date: replace(day, as_of=day.as_of or now, version=0) for day in days}
    if len(new) < len(days):
        raise BadInput("Nothing was imported: two days have the same date")
    return store.transact(min(new), f"import:{key or uuid.uuid4()}", lambda snapshot: _entries(snapshot, new))


def _entries(snapshot: Snapshot, new: dict[dt.date, Day]) -> dict[dt.date, Entry]:
    near = sorted({date + step * ONE_DAY for date in new for step in (-1, 0, 1)})
    old = {date: snapshot.own(date) for date in near if date in snapshot.dates}
    after, entries = old | new, {}
    for date, day in after.items():
        neighbours = beside(date, after)
        own = _without_borrowed(day, neighbours)
        if date in new:
            previous = old.get(date) or Day(date=date, flights={}, aircraft={}, airports={})
            entries[date] = snapshot.rebased(_carried_over(own, neighbours, previous, beside(date, old)))
        elif own != day:
            entries[date] = snapshot.patched(own)
    return entries


def _without_borrowed(day: Day, neighbours: list[Day]) -> Day:
    """The day without its copies of the neighbours' records, so that each is stored once."""
    for owner in neighbours:
        theirs = {id for id, flight in owner.flights.items() if flight.date == owner.date}
        riding: dict[str, Any] = {
            name: {
                id: record
                for id, record in getattr(day, name).items()
                if id not in getattr(owner, name) or theirs.isdisjoint(flights_of(record)[:1])
            }
            for name in ON_FLIGHTS
        }
        flights = {id: f for id, f in day.flights.items() if f.date != owner.date or id not in theirs}
        day = replace(day, flights=flights, **riding)
    return day


def _carried_over(new: Day, neighbours: list[Day], previous: Day, previous_neighbours: list[Day]) -> Day:
    old = pooled(previous, previous_neighbours)

    def approved(name: str, id: str) -> bool:
        return f"{name}/{id}" in old.approved and id in getattr(old, name)

    added = {id: f for id, f in previous.flights.items() if f.kind != "scheduled" and approved("flights", id)}
    flights = added | {id: _flight(f, old.flights.get(id), approved("flights", id)) for id, f in new.flights.items()}
    known = flights.keys() | {id for neighbour in neighbours for id in neighbour.flights}
    riding: dict[str, Any] = {name: dict(getattr(new, name)) for name in ON_FLIGHTS}
    for name, records in riding.items():
        for id, record in records.items():
            if approved(name, id) and known.issuperset(flights_of(getattr(old, name)[id])):
                records[id] = _as_approved(record, getattr(old, name)[id])
    idle = new.crew.keys() - {duty.crew for duty in new.duties.values()}
    for id, duty in previous.duties.items():
        if duty.crew in idle and approved("duties", id) and known.issuperset(duty.flights):
            riding["duties"].setdefault(id, duty)
    kept: dict[str, Any] = {
        name: getattr(new, name) | getattr(previous, name) for name in ("facts", "approved", "updated")
    }
    return with_named(replace(new, flights=flights, **riding, **kept), old)


def _flight(new: Flight, old: Flight | None, approved: bool) -> Flight:
    """What has happened beats any plan. Otherwise an approved plan stands, unless the import is later still."""
    if old is None or new.departed or not (approved or old.departed):
        return new
    timed = old if old.departed or old.departure > new.departure else new
    cancelled = not old.departed and (old.cancelled or new.cancelled)
    return replace(
        new, departure=timed.departure, arrival=timed.arrival, tail=old.tail, cancelled=cancelled, departed=old.departed
    )


def _as_approved(new: Duty | Itinerary | Shipment, old: Any) -> Duty | Itinerary | Shipment:
    if isinstance(new, Itinerary):  # a booking that has itself changed no longer fits its rebooking
        return replace(new, trips=old.trips) if (new.legs, new.passengers) == (old.legs, old.passengers) else new
    if isinstance(new, Duty):
        return old if old.crew == new.crew else new
    return replace(new, flights=old.flights)
