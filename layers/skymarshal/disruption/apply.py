"""The last wave: check the approved option against the day as it now is, write it, and announce it."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from skymarshal.agents import Option
from skymarshal.airline.midnight import ON_FLIGHTS
from skymarshal.airline.model import Day
from skymarshal.airline.plan import Plan
from skymarshal.airline.rules import violations
from skymarshal.airline.store import overwritten, with_facts, with_plan
from skymarshal.disruption.deliberation import decision_of, plans_of
from skymarshal.disruption.events import DecisionApproved
from skymarshal.disruption.intake import expected
from skymarshal.disruption.services import Services
from skymarshal.disruption.snapshot import Snapshot, snapshot_of
from skymarshal.workflow import Context, GoBack, Verdict

_MAX_REASONS = 3


def apply(services: Services, ctx: Context) -> dict[str, Any]:
    snapshot, decision = snapshot_of(ctx.results), decision_of(ctx.results)
    verdict = msgspec.convert(ctx.results["approval"], Verdict)
    option = next(option for option in decision.options if option.id == verdict.option)
    offered = (snapshot.brief.baseline, *plans_of(ctx.results).candidates)
    plan = next(candidate.plan for candidate in offered if candidate.id == option.candidate)

    def checked(day: Day) -> Day:
        if ctx.what_if:  # once approved, it is the new truth
            day = with_facts(day, snapshot.report, snapshot.stated)
        if reason := _objection(services, snapshot, option, plan, day):
            raise GoBack("intake", f"Option {option.id} was approved but not applied: {reason}")
        return day

    writes, version = services.settings.apply == "write", None
    if writes:
        # The key leaves out the round, so that a retry of this wave finds its own write instead of clashing with it.
        key = f"plan:{ctx.thread_id}:{verdict.digest}"
        version = services.days.change(
            decision.date, key, lambda day: with_plan(checked(day), plan, snapshot.report, snapshot.clock())
        )
    elif not ctx.memory.get("checked"):  # once announced, the plan may itself come back through the airline's data
        checked(services.days.day(decision.date))
        ctx.memory["checked"] = True
        ctx.save_memory()

    services.outbox.publish(_announcement(ctx.thread_id, snapshot, verdict, option, plan, applied=writes))
    return {"version": 1, "option": option.id, "applied": writes, "day_version": version}


def _objection(services: Services, snapshot: Snapshot, option: Option, plan: Plan, day: Day) -> str | None:
    """Why the option can no longer be flown, if it cannot. A change to the day that breaks no rule is no objection."""
    planned_on = snapshot.brief.situation
    if option.decide_by and snapshot.clock() > option.decide_by:
        return f"it had to be decided by {option.decide_by.astimezone(dt.UTC):%H:%M} UTC"
    if day.facts.get(snapshot.report) != snapshot.stated:
        return "the disruption has since been restated"
    if others := overwritten(plan, planned_on.day, day):
        record, report = next(iter(others.items()))
        return f"the plan approved for {report} has since changed {record.partition('/')[2]}"
    before, striking = expected(services, day, snapshot.report, snapshot.stated, planned_on.now)
    situation = replace(planned_on, day=before, facts=striking)
    broken = [f"{each.message} ({each.rule})" for each in violations(situation, plan, snapshot.brief.rule_set)]
    return "; ".join(broken[:_MAX_REASONS]) or next(_would_undo(plan, planned_on.day, situation.day), None)


def _would_undo(plan: Plan, planned_on: Day, day: Day) -> Iterator[str]:
    """A plan holds whole records, so writing one would undo what the feed or an import has since done to it."""
    for flight in plan.flights:
        was, now = planned_on.flights.get(flight.id), day.flights.get(flight.id)
        if was and (not now or now.tail not in (was.tail, flight.tail)):
            yield f"{flight.number} has since been {f'moved to {now.tail}' if now else 'removed from the day'}"
    for name in ON_FLIGHTS:
        for record in getattr(plan, name):
            if getattr(day, name).get(record.id) not in (getattr(planned_on, name).get(record.id), record):
                yield f"{type(record).__name__.lower()} {record.id} has since changed"


def _announcement(
    thread_id: str, snapshot: Snapshot, verdict: Verdict, option: Option, plan: Plan, *, applied: bool
) -> DecisionApproved:
    return DecisionApproved(
        id=str(verdict.digest)[:32],
        thread_id=thread_id,
        disruption=snapshot.description[:2000],
        date=snapshot.brief.situation.day.date,
        option=option.id,
        title=option.title,
        cost={"total": option.cost.total, "currency": option.cost.currency, "parts": option.cost.parts},
        approvers=verdict.approvers,
        comment=verdict.comment,
        decided_at=verdict.decided_at,
        applied=applied,
        flights=tuple(change for change in option.changes if not change.inherited),
        crew=plan.duties,
        rebookings=plan.itineraries,
        cargo=plan.shipments,
    )
