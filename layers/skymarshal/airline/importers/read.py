"""Reads operational data in whichever format a path holds."""

import datetime as dt
from collections.abc import Collection
from pathlib import Path

from skymarshal.airline.importers.bts import BtsReader, bts_table
from skymarshal.airline.importers.table import Imported, Problems, Progress, files_at
from skymarshal.airline.midnight import ONE_DAY, whole
from skymarshal.airline.schedule import oddities


def read_days(
    path: str | Path,
    *,
    carrier: str | None = None,
    dates: Collection[dt.date] | None = None,
    progress: Progress | None = None,
    day_first: bool | None = None,
) -> Imported:
    """The days in a file, folder or zip archive."""
    reader, problems = BtsReader(carrier, dates or (), {}), Problems()
    for file in files_at(Path(path)):
        if table := bts_table(file, day_first):
            reader.read(table, problems, lambda done: None)
    problems.refuse_if_any()
    own = {day.date: day for day in reader.days()}
    days = [
        whole(day, [own[near] for near in (date - ONE_DAY, date + ONE_DAY) if near in own])
        for date, day in own.items()
        if not dates or date in dates
    ]
    return Imported(days, reader.warnings + [warning for day in days for warning in oddities(day)])
