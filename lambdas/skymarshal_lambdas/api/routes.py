"""Every route of the API. The router and the OpenAPI document are both made from this table."""

from collections.abc import Callable
from typing import Any, NamedTuple

from skymarshal.checkpoint.audit import Verification
from skymarshal.disruption.evidence import Evidence
from skymarshal_lambdas.api import acting, reading
from skymarshal_lambdas.api import messages as m
from skymarshal_lambdas.api.access import Role
from skymarshal_lambdas.api.call import Call, Download


class Route(NamedTuple):
    """`takes` is the query of a GET and the body of a POST. A `role` of None admits anyone who has signed in."""

    method: str
    path: str
    role: Role | None
    answer: Callable[[Call, Any], object]
    takes: Any
    gives: Any


ROUTES = (
    Route("GET", "/me", None, reading.me, m.Nothing, m.Me),
    Route("GET", "/inbox", "viewer", reading.inbox, m.Nothing, m.Inbox),
    Route("GET", "/days", "viewer", reading.days, m.Nothing, m.Days),
    Route("GET", "/day", "viewer", reading.day, m.DayQuery, m.DayNames),
    Route("GET", "/threads", "viewer", reading.threads, m.ThreadQuery, m.Threads),
    Route("GET", "/threads/{thread}", "viewer", reading.thread, m.Nothing, m.ThreadView),
    Route("GET", "/threads/{thread}/evidence", "viewer", reading.evidence, m.Nothing, Evidence),
    Route("GET", "/threads/{thread}/history", "viewer", reading.history, m.Nothing, m.History),
    Route("GET", "/threads/{thread}/checkpoint", "viewer", reading.checkpoint, m.CheckpointQuery, m.CheckpointState),
    Route("GET", "/threads/{thread}/export", "viewer", reading.export, m.ExportQuery, Download),
    Route("GET", "/threads/{thread}/verification", "viewer", reading.verification, m.Nothing, Verification),
    Route("POST", "/threads", "operator", acting.report, m.Report, m.ThreadView),
    Route("POST", "/threads/{thread}/steer", "operator", acting.steer, m.Steer, m.ThreadView),
    Route("POST", "/threads/{thread}/withdraw", "operator", acting.withdraw, m.Withdraw, m.ThreadView),
    Route("POST", "/threads/{thread}/resume", "operator", acting.resume, m.Nothing, m.ThreadView),
    Route("POST", "/threads/{thread}/retry", "operator", acting.retry, m.Retry, m.ThreadView),
    Route("POST", "/threads/{thread}/replay", "operator", acting.replay, m.Replay, m.ThreadView),
    Route("POST", "/threads/{thread}/approve", "approver", acting.approve, m.Approve, m.ThreadView),
    Route("POST", "/threads/{thread}/reject", "approver", acting.reject, m.Reject, m.ThreadView),
)
