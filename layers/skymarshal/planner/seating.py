"""Shares out the seats among all passengers at once: a linear programme over journeys, grown by column generation.

Rebooking one party at a time gives each seat to whoever asks first. Here each full cabin gets a price, and those who
have another way make room for those who have none.
"""

from collections.abc import Callable

import highspy
import numpy as np

from skymarshal.planner.manifest import Manifest
from skymarshal.planner.network import HOLD, UNLIMITED
from skymarshal.planner.parties import Party
from skymarshal.planner.timetable import Journey, Leg, Legs

_WORTH_A_COLUMN = 0.5
_CONVERGED = 0.0005  # the share of the cost that a round must still save


def share_seats(manifest: Manifest, *, moves_anybody: bool, rounds: int, stop: Callable[[], bool]) -> None:
    """Reseat the passengers in trouble, and others too if it `moves_anybody`. The total never rises."""
    troubled = dict.fromkeys(booking.party for booking in manifest.troubled() if booking.party.cabin != HOLD)
    if not troubled:
        return
    others = [p for p in manifest.parties if moves_anybody and p.booked and p.cabin != HOLD and p not in troubled]
    programme = _Programme(manifest)
    for party in troubled:
        programme.admit(party)
    saved = 0.0
    for number in range(rounds):
        programme.grow([*troubled, *others], stop)
        before, saved = saved, programme.solve()
        if stop() or (number > 2 and saved - before < _CONVERGED * manifest.total):
            break
    programme.book()


class _Programme:
    """A row for each party that was admitted and each cabin that it might use; a column for each of its journeys."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        for option, value in (("output_flag", False), ("threads", 1), ("presolve", "off")):
            self._highs.setOptionValue(option, value)
        self._party_rows: dict[Party, int] = {}
        self._seat_rows: dict[Leg, int] = {}
        self._bounds: list[list[float]] = []
        self._columns: dict[tuple[Party, Legs], float] = {}
        self._duals: list[float] = []
        self._cost_before = 0.0
        for service in manifest.timetable.services.values():
            service.prices = [0.0 if seats else float(UNLIMITED) for seats in service.seats]

    def admit(self, party: Party) -> None:
        self._party_rows[party] = len(self._bounds)
        self._bounds.append([party.count, party.count])
        self._add(party, ())
        for legs, booking in party.bookings.items():
            self._add(party, legs)
            self._cost_before += booking.count * booking.cost
            for leg in legs:
                self._bounds[self._seat_rows[leg]][1] += booking.count

    def _add(self, party: Party, legs: Legs) -> None:
        self._columns.setdefault((party, legs), party.cost(legs) if legs else party.unserved.cost)
        for leg in legs:
            if leg not in self._seat_rows:
                self._seat_rows[leg] = len(self._bounds)
                self._bounds.append([-np.inf, leg[0].free[leg[1]]])

    def grow(self, parties: list[Party], stop: Callable[[], bool]) -> None:
        """Give each party the journey that is cheapest at the present seat prices, if that beats what it has."""
        for number, party in enumerate(parties):
            if number % 256 == 0 and stop():
                return
            row = self._party_rows.get(party)
            if row is not None and row < len(self._duals):
                paying = self._duals[row]
            else:
                paying = max(booking.cost + _price(legs) for legs, booking in party.bookings.items())
            if paying < _WORTH_A_COLUMN:
                continue
            below = min(paying, party.unserved.cost) - _WORTH_A_COLUMN
            legs = Journey(self._manifest.timetable, party, below, by_price=True).legs
            if row is None and (legs or party.unserved.cost < paying):
                self.admit(party)
            if legs:
                self._add(party, legs)

    def solve(self) -> float:
        """Returns what the programme saves."""
        highs, known = self._highs, self._highs.getNumRow()
        lower, upper = np.array(self._bounds, dtype=float).T.copy()
        highs.addRows(len(lower) - known, lower[known:], upper[known:], 0, _indices([]), _indices([]), np.array([]))
        highs.changeRowsBounds(known, _indices(list(range(known))), lower[:known], upper[:known])
        columns = list(self._columns.items())[highs.getNumCol() :]
        starts, rows = [], list[int]()
        for (party, legs), _ in columns:
            starts.append(len(rows))
            rows += (self._party_rows[party], *(self._seat_rows[leg] for leg in legs))
        costs, count = np.array([cost for _, cost in columns], dtype=float), len(columns)
        bounds = np.zeros(count), np.full(count, np.inf)
        highs.addCols(count, costs, *bounds, len(rows), _indices(starts), _indices(rows), np.ones(len(rows)))
        highs.run()
        self._duals = list(highs.getSolution().row_dual)
        for (service, cabin), row in self._seat_rows.items():
            assert service.prices is not None
            service.prices[cabin] = max(0.0, -self._duals[row])
        return self._cost_before - highs.getObjectiveValue()

    def book(self) -> None:
        """Book the solution, rounded down, and find seats for the few left over."""
        manifest, before = self._manifest, self._manifest.total
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return
        for party in self._party_rows:
            for booking in [booking for booking in party.bookings.values() if booking.legs]:
                manifest.unseat(booking, booking.count)
        for (party, legs), value in zip(self._columns, self._highs.getSolution().col_value, strict=False):
            if legs and (count := int(value + 1e-6)):
                manifest.shift(party.unserved, -count)
                manifest.book(party, legs, count)
        if not manifest.reseat_all([party.unserved for party in self._party_rows], limit=before):
            manifest.roll_back()
        manifest.commit()


def _price(legs: Legs) -> float:
    return sum(service.prices[cabin] for service, cabin in legs if service.prices)


def _indices(values: list[int]) -> np.typing.NDArray[np.int32]:
    return np.array(values, dtype=np.int32)
