"""The world's airports, from the `airportsdata` package."""

from functools import cache

from skymarshal.airline.model import Airport


def known_airport(code: str) -> Airport | None:
    """The airport with this IATA code, with its time zone, country and position."""
    return _airports().get(code)


@cache
def _airports() -> dict[str, Airport]:
    import airportsdata  # only imports and the sample airline need it

    return {
        code: Airport(code=code, timezone=row["tz"], country=row["country"], latitude=row["lat"], longitude=row["lon"])
        for code, row in airportsdata.load("IATA").items()
    }
