"""Real airline days, from the report to the approval request, embedded. Each figure is a whole `skymarshal` process."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from skymarshal_cli.local.emulator import Endpoint

DATA = Path(os.environ.get("SKYMARSHAL_TEST_DATA", Path(__file__).parents[3] / "shared" / "data")) / "bts"
RUNS = 5

OUTAGE = {"type": "aircraft_out", "tail": "N960AT", "from": "2008-05-20T12:00-04:00", "until": "2008-05-20T19:00-04:00"}
CLOSURE = {"type": "airport_capacity", "airport": "MDW", "closed": True}
CLOSURE |= {"from": "2008-06-04T14:00-05:00", "until": "2008-06-04T16:00-05:00"}
CASES = [  # with the most seconds and megabytes that each may take
    ("AirTran, N960AT out for 7 hours", "FL_2008-05-20.csv", OUTAGE, 3, 300),
    ("Southwest, MDW closed for 2 hours", "WN_2008-06-04.csv", CLOSURE, 30, 1000),
]


def measured(home, *arguments, stdin=b""):
    """A command's output, seconds and peak megabytes."""
    environment = {"PATH": os.environ["PATH"], "SKYMARSHAL_HOME": home, **Endpoint(9).environment}
    command, began = [Path(sys.executable).with_name("skymarshal"), *arguments, "--json"], time.perf_counter()
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(stdin)
        process.stdin.close()
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return json.loads(output), time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def once(file, event):
    with tempfile.TemporaryDirectory() as home:
        measured(home, "ops", "import", DATA / file)
        view, *ours = measured(home, "disrupt", "--file", "-", "--wait", stdin=json.dumps(event).encode())
        assert view["status"] == "awaiting_approval"
        return view["decision"], *ours, *measured(home, "ops", "list")[1:]


def main():
    if not DATA.is_dir():
        print(f"Skipped: no public data at {DATA}. Set SKYMARSHAL_TEST_DATA.")
        return 0
    missed = False
    for title, file, event, most_seconds, most_megabytes in CASES:
        decisions, *figures = zip(*(once(file, event) for _ in range(RUNS)), strict=True)
        seconds, megabytes, floor_seconds, floor_megabytes = map(statistics.median, figures)
        decision = decisions[0]
        missed |= seconds > most_seconds or megabytes > most_megabytes or not decision["options"]
        print(f"{title} (median of {RUNS})")
        print(f"  to approval     {seconds:5.2f} s {megabytes:4.0f} MB  (target {most_seconds} s, {most_megabytes} MB)")
        print(f"  `ops list` alone{floor_seconds:5.2f} s {floor_megabytes:4.0f} MB")
        for option in (*decision["options"], decision["baseline"]):
            print(f"  {option['cost']['total']:>12,.0f} {option['cost']['currency']}  {option['title']}")
        print(f"  {len(decision['flags']) + decision['more_flags']} flights in the air are flagged")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
