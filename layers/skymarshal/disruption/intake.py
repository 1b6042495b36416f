"""The first wave: record the disruption as a fact of its day, and fix what the thread will know of that day."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from skymarshal.agents import Brief, Model, read_text
from skymarshal.airline.facts import Fact
from skymarshal.airline.model import Day
from skymarshal.airline.plan import Directive, Situation
from skymarshal.airline.reports import Report, describe, parse_report, report_date, resolve, rewound, start_of
from skymarshal.airline.store import DaySource, record_facts
from skymarshal.disruption import precedents
from skymarshal.disruption.services import Services
from skymarshal.disruption.snapshot import Snapshot, model_for
from skymarshal.planner import Candidate, do_nothing, price
from skymarshal.workflow import Context, Note, Stop, records

_BASELINE = "nothing"
_PROMPT = dt.timedelta(minutes=10)


class Understood(NamedTuple):
    """A report, matched to the day that it is about."""

    day: Day
    facts: tuple[Fact, ...]
    reading: str | None


def understand(report: Report, days: DaySource, received_at: dt.datetime, model: Model | None = None) -> Understood:
    """Raises BadInput if the report is ambiguous, or names what its day does not have."""
    today = report.date or (report.reported_at or received_at).date()
    disruptions, reading = report.disruptions, None
    if not disruptions and report.prompt:
        held = days.dates()
        today = held[0] if len(held) == 1 and not (report.date or report.reported_at) else today
        read = read_text(report.prompt, today, days.day, model, now=report.reported_at or received_at)
        disruptions, reading = read.disruptions, read.words
    day = days.day(report_date(disruptions, days.dates(), today))
    return Understood(day, resolve(disruptions, day), reading)


def intake(services: Services, ctx: Context) -> Snapshot:
    report, model = parse_report(ctx.input), model_for(ctx, services.environ)
    original = msgspec.convert(ctx.original, Snapshot | None)
    report_id, received_at = (original.report, original.received_at) if original else (ctx.thread_id, ctx.started_at)
    inherited = original if ctx.round == 1 else None  # a what-if sees what its origin saw, until it is planned again
    days = OneDay(inherited.brief.situation.day) if inherited else services.days
    day, facts, reading = understand(report, days, received_at, model)
    if not ctx.what_if:
        record_facts(services.days, day.date, report_id, facts, report.supersedes)
        day = services.days.day(day.date)
        if not (facts := day.facts.get(report_id, ())):
            raise Stop("the report was withdrawn or superseded", status="withdrawn")

    reported_at = report.reported_at or _default_time(day, facts, received_at)
    elapsed = inherited.elapsed if inherited else _elapsed(ctx, received_at)
    now = (reported_at + elapsed).replace(second=0, microsecond=0)
    if inherited:
        before, striking = day, inherited.brief.situation.facts if facts == inherited.stated else facts
    else:
        before, striking = expected(services, day, report_id, facts, now)
    situation = Situation(
        day=before,
        facts=striking,
        now=now,
        directives=_directives(ctx.notes),
        decision_minutes=services.settings.decision_minutes,
    )
    moved = {id: flight for id, flight in day.flights.items() if flight != situation.day.flights[id]}
    return Snapshot(
        report=report_id,
        stated=facts,
        description="; ".join(describe(fact, day) for fact in striking),
        reading=reading,
        received_at=received_at,
        reported_at=reported_at,
        elapsed=elapsed,
        brief=_brief(services, situation),
        planned=inherited.planned if inherited else moved,
        weights=services.settings.weights,
        precedents=inherited.precedents if inherited else precedents.recent(services.saver),
    )


def expected(
    services: Services, day: Day, report_id: str, stated: Sequence[Fact], now: dt.datetime
) -> tuple[Day, tuple[Fact, ...]]:
    """The day as it would go without this report, and what strikes it. Reports with no approved plan knock on."""
    day, striking = rewound(day, stated)
    others = {id: facts for id, facts in day.facts.items() if id != report_id}
    recovered = set(day.approved.values())
    open_facts = tuple(fact for id, facts in others.items() if id not in recovered for fact in facts)
    if open_facts:
        day, open_facts = rewound(day, open_facts)
        settled = replace(day, facts={id: facts for id, facts in others.items() if id in recovered})
        situation = Situation(day=settled, facts=open_facts, now=min(now, start_of(open_facts, day)))
        day = do_nothing(situation, services.settings.rates, services.settings.rules).applied_to(day)
    return replace(day, facts=others), striking


def _brief(services: Services, situation: Situation) -> Brief:
    rates, rules = services.settings.rates, services.settings.rules
    plan = do_nothing(situation, rates, rules)
    baseline = Candidate(id=_BASELINE, title="Do nothing", plan=plan, cost=price(situation, plan, rates, rules))
    return Brief(situation=situation, baseline=baseline, rule_set=rules, rates=rates)


def _elapsed(ctx: Context, received_at: dt.datetime) -> dt.timedelta:
    """A first round plans as of the report, so that a crash changes no plan, unless the day has long since moved on."""
    elapsed = records.now() - received_at
    return dt.timedelta() if ctx.round == 1 and elapsed < _PROMPT else elapsed


def _default_time(day: Day, facts: Sequence[Fact], received_at: dt.datetime) -> dt.datetime:
    over = max(flight.arrival for flight in day.flights.values()) < received_at
    return start_of(facts, day) if over else received_at


def _directives(notes: Sequence[Note]) -> tuple[Directive, ...]:
    """The controller's standing orders. The latest for a flight replaces the earlier ones."""
    orders = [order for note in notes if note.note for order in note.note["directives"]]
    return tuple({order["flight"]: msgspec.convert(order, Directive) for order in orders}.values())


class OneDay:
    """A source that holds only the day which a what-if inherits."""

    def __init__(self, day: Day) -> None:
        self._day = day

    def dates(self) -> list[dt.date]:
        return [self._day.date]

    def day(self, date: dt.date) -> Day:
        return self._day
