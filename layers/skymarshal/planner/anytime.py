"""The search for the one cheapest plan: a feasible plan first, then better ones until the time or the work is up."""

import time
from collections.abc import Callable, Sequence

from skymarshal.airline.constraints import Constraint
from skymarshal.airline.plan import Plan, Situation
from skymarshal.airline.rules import RuleSet
from skymarshal.errors import BadInput
from skymarshal.planner.rates import Rates
from skymarshal.planner.recovery import Recovery
from skymarshal.planner.results import Candidate, NoFeasiblePlan, Progress, Status
from skymarshal.planner.search import Search
from skymarshal.planner.styles import CHEAPEST
from skymarshal.planner.summary import Summary

_ROUNDS = 4
_REPORT_EVERY = 100  # changes tried
_SEATING_ROUNDS = 12


def solve(
    situation: Situation,
    constraints: Sequence[Constraint],
    rates: Rates | None = None,
    rule_set: RuleSet | None = None,
    *,
    seconds: float | None = None,
    work: int | None = None,
    seed: int = 0,
    report: Callable[[Status], None] | None = None,
    save: Callable[[Progress], None] | None = None,
    resume: Progress | None = None,
    clock: Callable[[], float] = time.monotonic,
) -> Candidate:
    """The cheapest plan found in `seconds`, or in `work` changes tried. It runs over only to reach a feasible plan.

    With `work`, the same seed gives the same plan, also when the search is started again with the last `Progress`
    that it gave to `save` as `resume`. Raises `NoFeasiblePlan` if it finds none.
    """
    if (seconds is None) == (work is None) or not 0 <= (seconds or work or 0) < float("inf"):
        raise BadInput("A search needs either a time limit or a work limit, of zero or more")
    started = clock()

    def begin(plan: Plan, number: int) -> Search:
        recovery = Recovery(situation, constraints, rates or Rates(), rule_set or RuleSet())
        if recovery.problem.refusals:
            raise NoFeasiblePlan(recovery.problem.refusals)
        recovery.load(plan)
        search = Search(recovery, CHEAPEST, f"{seed}/{number}")
        search.make_feasible()
        return search

    def tell(search: Search) -> None:
        if report and search.feasible:
            report(Status(seconds=clock() - started, cost=search.total))

    first = resume.rounds if resume else 0
    search = begin(resume.plans[CHEAPEST.name] if resume else Plan(), first)
    tell(search)
    best, least, seating_seconds = search.recovery.plan(), search.total, 0.0
    for number in range(first, _ROUNDS):
        if work is None:
            ends = clock() + (started + (seconds or 0) - clock()) / (_ROUNDS - number)
            pace = _Pace(clock, ends - seating_seconds)
        else:
            # Each round starts from the stored plan alone, as it would after a crash.
            search, ends = search if number == first else begin(best, number), float("inf")
            pace = _Pace(lambda: search.steps, work / _ROUNDS)  # noqa: B023
        while (done := pace.done()) < 1:
            search.step((number + done) / _ROUNDS)
            if search.steps % _REPORT_EVERY == 0:
                tell(search)
        seating_began, deadline = clock(), float("inf") if seconds is None else started + seconds
        search.share_seats(_SEATING_ROUNDS, lambda: clock() > deadline)  # noqa: B023
        seating_seconds = clock() - seating_began
        tell(search)
        if search.total <= least:
            best, least, cost, clashes = (
                search.recovery.plan(),
                search.total,
                search.recovery.cost(),
                search.recovery.clashes(),
            )
        if save:
            save(Progress(rounds=number + 1, plans={CHEAPEST.name: best}))
    if clashes:
        raise NoFeasiblePlan(clashes)
    return Candidate(id="plan-1", title=Summary.of(situation, best).title, plan=best, cost=cost)


class _Pace:
    """How much of a stretch of time, or of work, has gone."""

    def __init__(self, meter: Callable[[], float], end: float) -> None:
        self._meter, self._start, self._end = meter, meter(), end

    def done(self) -> float:
        return (self._meter() - self._start) / (self._end - self._start) if self._end > self._start else 1.0
