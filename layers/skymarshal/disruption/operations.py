"""Operational data, in and out."""

import datetime as dt
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skymarshal.airline.fields import Detail
from skymarshal.airline.model import Day
from skymarshal.airline.spelling import listed
from skymarshal.airline.store import apply_updates, import_days, parse_updates
from skymarshal.disruption.services import Services
from skymarshal.errors import BadInput

if TYPE_CHECKING:
    from skymarshal.airline.importers import Imported


class Operations:
    def __init__(self, services: Services) -> None:
        self._services = services

    def load(self, path: str | Path, *, key: str | None = None, **options: Any) -> "Imported":
        """Import a file, folder or archive, all or nothing, and at most once for `key`. Options are `read_days`'s."""
        from skymarshal.airline.importers import read_days  # only an import needs the airport tables

        imported = read_days(path, **options)
        import_days(self._services.days, imported.days, key=key)
        return imported

    def day(self, date: dt.date | None = None) -> Day:
        """The day as it now stands. The date may be left out when only one is held."""
        days = self._services.days
        held = days.dates()
        if date is None and len(held) != 1:
            raise BadInput(f"Name the date: {listed(map(str, held))}" if held else "No day has been imported")
        return days.day(date or held[0])

    def update(self, detail: Detail, sent_at: dt.datetime) -> None:
        """Apply an `Operations Updated` event. Updates that fit their day are kept even if others raise BadInput."""
        if problems := apply_updates(self._services.days, parse_updates(detail, sent_at)):
            raise BadInput("; ".join(problems))
