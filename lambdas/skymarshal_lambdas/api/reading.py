"""The routes that only look. The first line of each docstring is its summary in the OpenAPI document."""

import datetime as dt
import io
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from skymarshal.checkpoint import Thread, ThreadManager, ThreadNotFound
from skymarshal.checkpoint.audit import Verification, export_json, export_markdown, verify_thread
from skymarshal.disruption import evidence as behind
from skymarshal.disruption.flow import NAME
from skymarshal.disruption.views import history_row, thread_row, thread_view
from skymarshal.errors import NotFound
from skymarshal_lambdas.api import messages as m
from skymarshal_lambdas.api.access import role_of
from skymarshal_lambdas.api.call import Call, Download


def me(call: Call, _: m.Nothing) -> m.Me:
    """Who the caller is, and the role that their groups give them."""
    caller = call.caller
    role = role_of(caller.groups, call.desk.services.settings.approval)
    return m.Me(name=caller.name, groups=caller.groups, role=role, now=dt.datetime.now(dt.UTC))


def inbox(call: Call, _: m.Nothing) -> m.Inbox:
    """The decisions that wait for a person."""
    open_threads = ThreadManager(call.desk.services.saver).walk("awaiting_approval")
    waiting = [_waiting(call, thread) for thread in open_threads if thread.workflow == NAME]
    return m.Inbox(waiting=sorted(waiting, key=lambda each: each.due))


def _waiting(call: Call, thread: Thread) -> m.Waiting:
    """From the list alone, unless the policy can leave a decision waiting with some of its votes."""
    settings, caller, gate = call.desk.services.settings.approval, call.caller, thread.metadata["approval"]
    takes_several = settings.quorum > 1 or settings.two_approvers_above is not None
    request = call.desk.runner.pending(thread.thread_id) if takes_several else None
    voters = list(dict.fromkeys(vote.approver for vote in request.votes)) if request else []
    admitted = not gate["groups"] or not set(gate["groups"]).isdisjoint(caller.groups)
    return m.Waiting(
        thread=_row(thread),
        due=dt.datetime.fromisoformat(gate["due"]),
        voters=voters,
        mine=admitted and role_of(caller.groups, settings) == "approver" and caller.name not in voters,
    )


def threads(call: Call, query: m.ThreadQuery) -> m.Threads:
    """A page of disruption threads, newest first."""
    page = ThreadManager(call.desk.services.saver).list(query.status, limit=query.limit, cursor=query.cursor)
    return m.Threads(threads=[_row(thread) for thread in page if thread.workflow == NAME], cursor=page.cursor)


def _row(thread: Thread) -> m.ThreadRow:
    return msgspec.convert(thread_row(thread), m.ThreadRow)


def thread(call: Call, _: m.Nothing) -> dict[str, Any]:
    """A thread with its progress, its decision, and the votes on it."""
    return thread_view(call.desk.runner.get(call.thread_id))


def evidence(call: Call, _: m.Nothing) -> behind.Evidence:
    """The rotations, outages and agents' findings behind a thread's decision."""
    return behind.evidence(call.desk.runner.get(call.thread_id))


def history(call: Call, _: m.Nothing) -> dict[str, Any]:
    """A thread's checkpoints, without their states."""
    saver = call.desk.services.saver
    found = saver.list_checkpoints(call.thread_id)
    if not found and ThreadManager(saver).get(call.thread_id) is None:
        raise ThreadNotFound(call.thread_id)
    return {"checkpoints": [history_row(each) for each in found], "gaps": found.gaps}


def checkpoint(call: Call, query: m.CheckpointQuery) -> m.CheckpointState:
    """One checkpoint with its state."""
    load = call.desk.services.saver.load_checkpoint
    found = load(call.thread_id, query.id) or load(call.thread_id, query.id, protected=True)
    if found is None:
        raise NotFound(f"Thread {call.thread_id!r} has no checkpoint {query.id!r}")
    return m.CheckpointState(id=found.id, digest=found.digest, metadata=found.metadata, state=found.state)


def export(call: Call, query: m.ExportQuery) -> Download:
    """A whole thread: as JSON that `skymarshal verify` can check, or as a report to read."""
    write, file = export_json if query.format == "json" else export_markdown, io.BytesIO()
    write(call.desk.services.saver, call.thread_id, file)
    return Download(file.getvalue(), "application/json" if query.format == "json" else "text/markdown; charset=utf-8")


def verification(call: Call, _: m.Nothing) -> Verification:
    """Check a thread against its seal."""
    return verify_thread(call.desk.services.saver, call.thread_id)


def days(call: Call, _: m.Nothing) -> m.Days:
    """The dates that have operational data."""
    return m.Days(dates=sorted(call.desk.services.days.dates()))


def day(call: Call, query: m.DayQuery) -> m.DayNames:
    """The flights, tails, airports and crew of one day."""
    if query.date not in call.desk.services.days.dates():
        raise NotFound(f"There is no operational data for {query.date}")
    held = call.desk.operations.day(query.date)
    flights = [
        m.DayFlight(
            flight=flight.number,
            date=flight.date,
            origin=flight.origin,
            destination=flight.destination,
            departure=flight.departure.astimezone(ZoneInfo(held.airports[flight.origin].timezone)),
        )
        for flight in sorted(held.flights.values(), key=lambda flight: flight.departure)
        if not flight.cancelled
    ]
    return m.DayNames(
        flights=flights, tails=sorted(held.aircraft), airports=sorted(held.airports), crew=sorted(held.crew)
    )
