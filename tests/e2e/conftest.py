import datetime as dt
import itertools

import pytest

from skymarshal.airline.sample import sample_day
from skymarshal.airline.store import import_days
from skymarshal.disruption import connect

# Far enough apart that no two tests' days share a midnight.
_DATES = (dt.date(2024, 3, 1) + dt.timedelta(days=days) for days in itertools.count(0, 4))


@pytest.fixture
def desk(on_stack):
    return connect()


@pytest.fixture
def day(desk):
    """A day of the sample airline that no other test uses."""
    date = next(_DATES)
    import_days(desk.services.days, [sample_day(date)])
    return desk.services.days.day(date)
