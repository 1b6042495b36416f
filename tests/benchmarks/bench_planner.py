"""`skymarshal plan` on the ROADEF 2009 instances, judged by a separate checker, beside the challenge's best costs.

    python -m tests.benchmarks.bench_planner [--time-limit SECONDS] [INSTANCE ...]

It prints the table of docs/planner-results.md, and exits 1 if a target is missed.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

LEAST_RATIO = 0.1  # a cost can be negative, which a geometric mean cannot take
FIRST_PLAN_SECONDS = {"A01": 2, "B01": 15}


class Result(NamedTuple):
    name: str
    best: float
    ours: dict
    verdict: dict
    seconds: float
    cpu_seconds: float
    megabytes: float

    @property
    def ratio(self):
        return self.verdict["cost"] / self.best

    def row(self):
        costs = (f"{amount:,.0f}" for amount in (self.best, self.verdict["cost"]))
        credit = f"{-self.verdict['components']['op_decrease']:,.0f}"
        times = (f"{each:.1f}" for each in (self.ours["first_plan_seconds"], self.seconds, self.cpu_seconds))
        return f"| {' | '.join((self.name, *costs, f'{self.ratio:.2f}', credit, *times, f'{self.megabytes:.0f}'))} |"

    def misses(self, limit):
        checks = {
            f"the judge finds {self.verdict['violations']}": not self.verdict["feasible"],
            "our cost is not the judge's": abs(self.ours["cost"]["total"] - self.verdict["cost"]) > 0.05,
            "over twice the challenge's best": self.ratio > 2,
            "over the time limit by a tenth": self.seconds > 1.1 * limit,
            "over 2 GB": self.megabytes > 2000,
            "the first plan came late": self.ours["first_plan_seconds"] > FIRST_PLAN_SECONDS.get(self.name, limit),
        }
        return [f"{self.name}: {miss}" for miss, missed in checks.items() if missed]


def measure(instance, best, limit, judge):
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile() as printed:
        command = [sys.executable, "-m", "skymarshal_cli", "plan", instance, "--time-limit", str(limit), "--out", out]
        began = time.monotonic()
        process = subprocess.Popen([*command, "--json"], stdout=printed, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - began, os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{instance.name}: `plan` exited with {process.returncode}")
        printed.seek(0)
        verdict = subprocess.run([sys.executable, judge, instance, out, "--json"], capture_output=True).stdout
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        cpu = usage.ru_utime + usage.ru_stime
        return Result(instance.name, best, json.load(printed), json.loads(verdict), seconds, cpu, megabytes)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("instances", nargs="*")
    arguments = parser.parse_args()
    data = Path(os.environ.get("SKYMARSHAL_TEST_DATA", "")).resolve()
    folder, judge = data / "roadef2009", data.parent / "tools" / "roadef_check.py"
    if not (folder.is_dir() and judge.is_file()):
        print("Skipped: set SKYMARSHAL_TEST_DATA to a folder that holds roadef2009/, beside tools/roadef_check.py")
        return 0
    bests = dict(list(csv.reader((folder / "challenge_best.csv").read_text().splitlines()))[1:])

    print("| Instance | Challenge's best | Ours | Ratio | Credit | First plan, s | Wall, s | CPU, s | MB |")
    print("|---" + "|--:" * 8 + "|")
    results = []
    for name in arguments.instances or bests:
        results.append(measure(folder / name, float(bests[name]), arguments.time_limit, judge))
        print(results[-1].row(), flush=True)
    misses = [miss for result in results for miss in result.misses(arguments.time_limit)]
    for letter in sorted({result.name[0] for result in results}):
        ratios = [result.ratio for result in results if result.name[0] == letter]
        mean = statistics.geometric_mean(max(LEAST_RATIO, ratio) for ratio in ratios)
        print(
            f"Set {letter}: geometric mean {mean:.2f}, with no ratio taken below {LEAST_RATIO}; worst {max(ratios):.2f}"
        )
        misses += [f"set {letter}: the geometric mean is over 1.25"] * (mean > 1.25)
    print(*(f"MISSED {miss}" for miss in misses), sep="\n")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
