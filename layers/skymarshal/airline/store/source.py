"""The interface through which operational data is read."""

import datetime as dt
from collections.abc import Sequence
from typing import Protocol

from skymarshal.airline.model import Day


class DaySource(Protocol):
    """What an airline implements over tables that it already has. Nothing is ever written through it."""

    def dates(self) -> Sequence[dt.date]:
        """The dates for which there is a day."""

    def day(self, date: dt.date) -> Day:
        """The day as it now stands, for one of `dates()`. Its `as_of` tells approvers how old the data is."""
