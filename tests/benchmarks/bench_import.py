"""`skymarshal ops import` on the Southwest day, on ten times as much, and on one day out of 250 MB.

Each figure is a whole command in a new process. The floor is Python's `csv` module reading the same file.
"""

import csv
import datetime as dt
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from typing import NamedTuple

DATE = dt.date(2008, 6, 4)
CARRIERS = ("AA", "AS", "B6", "CO", "DL", "F9", "FL", "HA", "NW", "OO", "UA", "US", "WN", "XE", "YV")
REPEATS = 3
SECONDS, GROWTH, MEGABYTES = 3, 12, 300
FLOOR = "import csv, sys; print(sum(1 for _ in csv.reader(open(sys.argv[1], newline=''))))"


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: bytes


def run(*command):
    with tempfile.TemporaryDirectory() as home:
        environ = os.environ | {"SKYMARSHAL_HOME": home, "CHECKPOINT_MODE": "local"}
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, output
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Run(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak, output)


def measure(name, path, flights, *options, repeats=REPEATS):
    command = (Path(sys.executable).with_name("skymarshal"), "ops", "import", path, "--json", *options)
    best, floor = (min(run(*each) for _ in range(repeats)) for each in (command, (sys.executable, "-c", FLOOR, path)))
    imported = sum(day["flights"] for day in json.loads(best.output)["days"])
    assert imported >= flights, best.output  # more, where a rotation crosses midnight into the next day
    figures = f"{best.seconds:8.2f}{best.cpu_seconds:8.2f}{best.megabytes:8.0f}{floor.seconds:9.2f}"
    print(f"{name:<28}{int(floor.output) - 1:>11,}{figures}")
    return best


def on(date, rows, **changes):
    return (row | {"Year": date.year, "Month": date.month, "DayofMonth": date.day} | changes for row in rows)


def ten_fleets(rows):
    for copy in range(10):
        for row in rows:
            tail = row["TailNum"] + str(copy) if row["TailNum"].startswith("N") else row["TailNum"]
            yield row | {"FlightNum": int(row["FlightNum"]) + 10_000 * copy, "TailNum": tail}


def write(path, columns, batches, until_bytes=float("inf")):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        for batch in batches:
            writer.writerows(batch)
            if file.tell() >= until_bytes:
                break
    return path


def main():
    source = Path(os.environ.get("SKYMARSHAL_TEST_DATA", ""), "bts", "WN_2008-06-04.csv")
    if not source.is_file():
        print(f"Skipped: there is no {source}. Set SKYMARSHAL_TEST_DATA")
        return 0
    with source.open(newline="") as file:
        rows = list(csv.DictReader(file))
    columns, flights = list(rows[0]), len(rows)
    print(f"{'':<28}{'rows':>11}{'s':>8}{'CPU s':>8}{'MB':>8}{'floor s':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "on_time.csv")
        one = measure("the Southwest day", source, flights)
        write(path, columns, (on(DATE + dt.timedelta(n), rows) for n in range(10)))
        days = measure("ten such days", path, 10 * flights)
        write(path, columns, [ten_fleets(rows)])
        fleets = measure("one day, ten times as large", path, 10 * flights)
        everyone = (on(DATE + dt.timedelta(n), rows, UniqueCarrier=each) for n in count(-20) for each in CARRIERS)
        write(path, columns, everyone, until_bytes=250 * 2**20)
        picked = measure("one day out of 250 MB", path, flights, "--carrier", "WN", "--date", str(DATE), repeats=1)

    growth = max(days.seconds, fleets.seconds) / one.seconds
    verdicts = {
        f"the day takes {one.seconds:.2f} s, against {SECONDS}": one.seconds < SECONDS,
        f"ten times the rows take {growth:.1f} times as long, against {GROWTH}": growth <= GROWTH,
        f"picking a day takes {picked.megabytes:.0f} MB, against {MEGABYTES}": picked.megabytes < MEGABYTES,
    }
    for verdict, met in verdicts.items():
        print("met:" if met else "MISSED:", verdict)
    return int(not all(verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
