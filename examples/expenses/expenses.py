"""An expense claim is checked, approved and paid once. Run it with `python expenses.py`."""

from skymarshal.checkpoint import CheckpointSaver
from skymarshal.errors import BadInput
from skymarshal.workflow import Approval, Context, Question, Runner, Task, Wave, Workflow


def total(ctx: Context) -> float:
    if not ctx.input.get("items"):
        raise BadInput("the claim has no items")
    return sum(item["amount"] for item in ctx.input["items"])


async def missing_receipts(ctx: Context) -> list[str]:
    return [item["what"] for item in ctx.input.get("items", []) if not item.get("receipt")]


def question(ctx: Context) -> Question:
    amount, missing = ctx.results["check"]["total"], ctx.results["check"]["missing_receipts"]
    return Question(
        options={"pay": 2 if amount > 1000 else 1},
        auto_approve="pay" if amount <= 50 and not missing else None,
        summary={"amount": amount, "missing_receipts": missing},
    )


def pay(ctx: Context) -> dict[str, object]:
    # Send the key along with the payment: it stays the same if this task is cut off and runs again.
    return {"to": ctx.input["claimant"], "amount": ctx.results["check"]["total"], "reference": ctx.idempotency_key}


flow = Workflow(
    "expenses",
    [
        Wave("check", [total, missing_receipts]),
        Approval("sign_off", question=question),
        Wave("settle", [Task(pay, timeout=30, retries=5)], role="payments"),
    ],
)

if __name__ == "__main__":
    runner = Runner(flow, CheckpointSaver.from_env())
    run = runner.start({"claimant": "field-engineer", "items": [{"what": "hotel", "amount": 240, "receipt": True}]})
    print(run.status, run.request.summary if run.request else run.error)
    run = runner.approve(run.thread_id, approver="team-lead")
    print(run.status, run.results["settle"]["pay"])
