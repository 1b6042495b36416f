"""Disruptions as facts of a day: each names flights, tails, crew and airports that the day really has."""

import datetime as dt

from msgspec import Struct


class _Fact(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    cause: str | None = None


class FlightDelay(_Fact, frozen=True, kw_only=True, tag="flight_delay"):
    """The flight leaves at least `minutes` after its scheduled departure."""

    flight: str
    minutes: int


class FlightCancelled(_Fact, frozen=True, kw_only=True, tag="flight_cancelled"):
    flight: str


class AircraftOut(_Fact, frozen=True, kw_only=True, tag="aircraft_out"):
    tail: str
    start: dt.datetime
    end: dt.datetime


class CrewOut(_Fact, frozen=True, kw_only=True, tag="crew_out"):
    crew: str
    start: dt.datetime
    end: dt.datetime


class AirportCapacity(_Fact, frozen=True, kw_only=True, tag="airport_capacity"):
    """Movements an hour, in place of the usual capacity. Zero closes the airport; None leaves that side as it is."""

    airport: str
    start: dt.datetime
    end: dt.datetime
    departures: int | None
    arrivals: int | None


Fact = FlightDelay | FlightCancelled | AircraftOut | CrewOut | AirportCapacity
