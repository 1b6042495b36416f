import subprocess
import sys
from pathlib import Path

from skymarshal.workflow import Runner
from skymarshal.workflow.loading import load

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "expenses"


def test_the_example_runs_as_a_script():
    printed = subprocess.run(
        [sys.executable, EXAMPLE / "expenses.py"], capture_output=True, text=True, check=True
    ).stdout
    assert [line.split()[0] for line in printed.splitlines()] == ["awaiting_approval", "completed"]


def test_a_small_claim_needs_nobody_and_a_large_one_two_people(saver, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    runner = Runner(load("expenses:flow"), saver)

    def claim(amount):
        return runner.start({"claimant": "engineer", "items": [{"what": "taxi", "amount": amount, "receipt": True}]})

    assert claim(20).results["settle"]["pay"]["amount"] == 20
    large = claim(2000).thread_id
    assert [runner.approve(large, approver=who).status for who in ("lead", "director")] == [
        "awaiting_approval",
        "completed",
    ]
    assert runner.start({"claimant": "engineer"}).error == "the claim has no items"
