"""A few plans that really differ, for a duty manager to choose from. Each comes from a search in its own style."""

import dataclasses
import datetime as dt
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from skymarshal.airline.constraints import Constraint, DutyLimit
from skymarshal.airline.plan import Plan, Situation
from skymarshal.airline.rules import RuleSet
from skymarshal.planner.baseline import do_nothing
from skymarshal.planner.rates import Rates
from skymarshal.planner.results import Candidate, Cost, NoFeasiblePlan, Progress
from skymarshal.planner.styles import CHEAPEST, FEWEST_CHANGES, NO_CANCELLATIONS, NO_CREW_LIMITS, OWN_AIRCRAFT, Style
from skymarshal.planner.summary import Summary
from skymarshal.planner.task import Task

_WORK_FOR_A_FLIGHT, _LEAST_WORK, _MOST_WORK = 300, 2000, 30_000
_WORTH_SHOWING = 0.98  # of the cheapest legal plan's cost


class _Round(NamedTuple):
    style: Style
    share: float  # of the work
    from_cheapest: bool = False


_ROUNDS = (
    _Round(OWN_AIRCRAFT, 0.1),
    _Round(CHEAPEST, 0.35),
    _Round(FEWEST_CHANGES, 0.15, from_cheapest=True),
    _Round(NO_CANCELLATIONS, 0.15, from_cheapest=True),
    _Round(CHEAPEST, 0.25, from_cheapest=True),
    _Round(NO_CREW_LIMITS, 0.15, from_cheapest=True),
)


class _Found(NamedTuple):
    plan: Plan
    cost: Cost
    clashes: list[str]

    @property
    def rank(self) -> tuple[int, float, int]:
        return len(self.clashes), self.cost.total, len(self.plan.flights)


def candidates(
    situation: Situation,
    constraints: Sequence[Constraint],
    rates: Rates | None = None,
    rule_set: RuleSet | None = None,
    *,
    work: int | None = None,
    seed: int = 0,
    save: Callable[[Progress], None] | None = None,
    resume: Progress | None = None,
) -> list[Candidate]:
    """Feasible plans, cheapest first, and then any cheaper one that only the crews' limits rule out.

    `work` is the number of changes to try; by default it follows the size of the disruption. The same arguments give
    the same plans, also when the last `Progress` given to `save` comes back as `resume`. Raises `NoFeasiblePlan`.
    """
    rates, rule_set = rates or Rates(), rule_set or RuleSet()
    idle = Plan(flights=do_nothing(situation, rates, rule_set).flights)
    if work is None:
        work = min(_MOST_WORK, max(_LEAST_WORK, _WORK_FOR_A_FLIGHT * len(idle.flights)))
    task = Task(situation, constraints, rates, rule_set, meanwhile=idle)
    if situation.decision_minutes and not task.search(idle, CHEAPEST, str(seed)).feasible:
        # Doing nothing may break a rule before anybody has had time to decide. Then the plan cannot wait.
        urgent = Task(replace(situation, decision_minutes=0), constraints, rates, rule_set)
        task = urgent if urgent.search(idle, CHEAPEST, str(seed)).feasible else task

    found = {name: _judged(task, plan) for name, plan in resume.plans.items()} if resume else {}
    for number in range(resume.rounds if resume else 0, len(_ROUNDS)):
        style, share, from_cheapest = _ROUNDS[number]
        if style.crew_limits or any(isinstance(each, DutyLimit) for each in constraints):
            start = min(found.values(), key=_rank).plan if from_cheapest else idle
            result = _search(task, start, style, round(work * share), f"{seed}/{number}")
            found[style.name] = min(result, found.get(style.name, result), key=_rank)
            if save:
                save(Progress(rounds=number + 1, plans={name: each.plan for name, each in found.items()}))
    return _shortlist(situation, found)


def _rank(found: _Found) -> tuple[int, float, int]:
    return found.rank


def _search(task: Task, start: Plan, style: Style, work: int, seed: str) -> _Found:
    search = (task if style.crew_limits else _without_crew_limits(task)).search(start, style, seed)
    for step in range(work):
        search.step(step / work)
    search.tidy()
    if style.crew_limits or search.feasible:
        return _judged(task, search.recovery.plan())
    return _judged(task, start)


def _judged(task: Task, plan: Plan) -> _Found:
    """From the stored plan alone, as after a crash."""
    recovery = task.recovery(plan)
    return _Found(plan, recovery.cost(), recovery.clashes())


def _without_crew_limits(task: Task) -> Task:
    never = (task.situation.now + dt.timedelta(days=30),)
    lifted = [
        replace(each, latest_arrival=never, flight_minutes=None) if isinstance(each, DutyLimit) else each
        for each in task.constraints
    ]
    return dataclasses.replace(task, constraints=lifted)


def _shortlist(situation: Situation, found: dict[str, _Found]) -> list[Candidate]:
    ranked = sorted((found[name] for name in sorted(found)), key=_rank)
    if ranked[0].clashes:
        raise NoFeasiblePlan(ranked[0].clashes)
    kept: list[tuple[_Found, Summary]] = []
    for each in ranked:
        summary = Summary.of(situation, each.plan)
        if not each.clashes and not any(summary.adds_nothing_to(cheaper) for _, cheaper in kept):
            kept.append((each, summary))
    tempting = found.get(NO_CREW_LIMITS.name)
    if tempting and tempting.clashes and tempting.cost.total < _WORTH_SHOWING * ranked[0].cost.total:
        kept.append((tempting, Summary.of(situation, tempting.plan)))
    return [
        Candidate(id=f"plan-{number}", title=summary.title, plan=plan, cost=cost, ignores_crew_limits=bool(clashes))
        for number, ((plan, cost, clashes), summary) in enumerate(kept, 1)
    ]
