"""Phase 1: each agent alone, on what happens if nobody acts."""

from collections.abc import Callable

from msgspec.structs import replace

from skymarshal.agents.business import cargo, finance, guest_experience, network
from skymarshal.agents.business.impact import SHARES, Impact, figure
from skymarshal.agents.confidence import coverage, freshness
from skymarshal.agents.model import Model
from skymarshal.agents.opinions import opinion, role, stated
from skymarshal.agents.records import BUSINESS, SAFETY, Assessment, Brief, tally, worst
from skymarshal.agents.words import count, disruption, money
from skymarshal.airline.rules import Inspection
from skymarshal.airline.rules.findings import Area
from skymarshal.errors import NotFound
from skymarshal.planner import Candidate

AREAS: dict[str, Area] = {"crew_compliance": "crew", "maintenance": "maintenance", "regulatory": "airports"}
IMPACTS: dict[str, Callable[[Brief, Candidate], Impact]] = {
    "network": network.impact,
    "guest_experience": guest_experience.impact,
    "cargo": cargo.impact,
    "finance": finance.impact,
}
_ROOM = {"violation": 12, "flagged": 50, "tight": 5, "inherited": 5}
_MOST_IMPACTS = 12


def assess(agent: str, brief: Brief, model: Model | None = None) -> Assessment:
    """A safety agent's binding constraints, or what doing nothing costs in a business agent's field."""
    check_name(agent)
    completeness, gaps = coverage(agent, brief.situation)
    computed = _constrain(agent, brief) if agent in SAFETY else _price(agent, brief)
    assessment = replace(computed, confidence=round(completeness * freshness(brief.situation), 2), gaps=gaps)
    if not completeness and assessment.status != "blocking":
        return replace(assessment, status="not_assessed", summary=f"Not assessed. {gaps[0]}.")
    if model is None:
        return assessment
    task = f"{role(agent)} Say what matters most in your findings if nobody acts. There is no choice to make yet."
    data = {
        "disruption": disruption(brief.situation),
        "summary": assessment.summary,
        "findings": stated(assessment.findings[:20]),
        "gaps": gaps,
    }
    return replace(assessment, reasoning=opinion(model, task, dict(data))[1])


def check_name(agent: str) -> None:
    if agent not in (*SAFETY, *BUSINESS):
        raise NotFound(f"There is no agent {agent!r}. The agents are {', '.join((*SAFETY, *BUSINESS))}.")


def share(agent: str, candidate: Candidate) -> float:
    """The part of a plan's cost that a business agent answers for. Finance answers for the whole."""
    cost = candidate.cost
    return cost.total if agent == "finance" else round(sum(cost.parts.get(part, 0) for part in SHARES[agent]), 2)


def _constrain(agent: str, brief: Brief) -> Assessment:
    inspection = Inspection(brief.situation, brief.rule_set, [AREAS[agent]])
    findings = inspection.review(brief.baseline.plan) + inspection.inherited()
    shown, counts = worst(findings, _ROOM), tally(findings)
    if broken := counts.get("violation"):
        summary = f"Doing nothing breaks {count(broken, 'limit')}. {shown[0].rule}: {shown[0].message}."
    else:
        summary = "Doing nothing breaks no limit."
    remarks = {
        "flagged": ("flag on flights that have left", "flags on flights that have left"),
        "tight": ("tight margin", "tight margins"),
        "inherited": ("violation that the day already had", "violations that the day already had"),
    }
    if others := [count(counts[status], *nouns) for status, nouns in remarks.items() if status in counts]:
        summary += f" Also: {', '.join(others)}."
    return Assessment(
        agent=agent,
        status="blocking" if broken else "concern" if findings else "clear",
        summary=summary,
        confidence=1,
        findings=shown,
        counts=counts,
        constraints=tuple(inspection.constraints()),
    )


def _price(agent: str, brief: Brief) -> Assessment:
    findings, figures = IMPACTS[agent](brief, brief.baseline)
    inherited = Inspection(brief.situation, brief.rule_set, ["structure"]).inherited() if agent == "network" else []
    price, currency = share(agent, brief.baseline), brief.baseline.cost.currency
    summary = f"Doing nothing costs {money(price, currency)}"
    if agent == "finance":
        summary += (
            f", led by {findings[0].subject.replace('_', ' ')}" if findings else ""
        ) + ". Asks for the cheapest plan."
    elif figures:
        summary += (
            f": {', '.join(figure(name, number) for name, number in figures.items())}. Asks for the least of that."
        )
    else:
        summary += "."
    return Assessment(
        agent=agent,
        status="concern" if price > 0 or findings else "clear",
        summary=summary,
        confidence=1,
        findings=(*findings[:_MOST_IMPACTS], *worst(inherited, _ROOM)),
        counts=tally((*findings, *inherited)),
        price=price,
        figures=figures,
    )
