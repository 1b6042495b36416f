"""The engine that walks a workflow in this process."""

import logging
import threading
import time
from concurrent.futures import wait
from contextlib import suppress
from functools import partial

from skymarshal.checkpoint import ThreadBusy
from skymarshal.errors import Refused
from skymarshal.workflow import control, notices
from skymarshal.workflow.calls import spawn
from skymarshal.workflow.definition import Wave
from skymarshal.workflow.fit import check_fit
from skymarshal.workflow.journal import Journal
from skymarshal.workflow.records import Recovery, Vote
from skymarshal.workflow.recovery import Patience
from skymarshal.workflow.tasks import run_task

log = logging.getLogger(__name__)

_NO_TOKENS = "task tokens exist only on Step Functions: in process, approve or reject the thread"


class InProcess:
    """Walks a thread until it waits for a person or ends. With `background`, does so after the call has returned."""

    def __init__(self, *, background: bool = False) -> None:
        self._background = background

    def launch(self, journal: Journal) -> None:
        self.wake(journal)

    def wake(self, journal: Journal, *, reopened: bool = False) -> None:
        if self._background:
            spawn(partial(_walk_unwatched, journal))
        else:
            _walk(journal)

    def recover(self, journal: Journal, patience: Patience) -> Recovery | None:
        try:
            with journal.saver.lock(journal.thread_id):
                journal.refresh()
                dropped = not journal.thread().closed and journal.pending() is None
                recovery = patience.attempt(journal, "resumed", "no process was running it") if dropped else None
        except ThreadBusy:
            return None
        self.wake(journal)
        return recovery

    def token(self, journal: Journal) -> str:
        raise Refused(_NO_TOKENS)

    def send_callback(self, journal: Journal, vote: Vote) -> None:
        raise Refused(_NO_TOKENS)


def _walk_unwatched(seen: Journal) -> None:
    try:
        _walk(Journal(seen.flow, seen.saver, seen.thread_id))
    except Exception:
        log.exception("the walk stopped: resume the thread", extra={"thread_id": seen.thread_id})


def _walk(journal: Journal) -> None:
    """Walk the thread, unless another runner is at it, who will find whatever was just recorded."""
    with suppress(ThreadBusy):
        while True:
            with journal.saver.lock(journal.thread_id):
                journal.refresh()
                _walk_to_a_halt(journal)
            if journal.end is not None and journal.end.status != "failed":
                return
            journal.refresh()  # whoever decided, ended or reopened it while we held the lock has left the rest to us
            if journal.thread().closed or journal.pending() is not None:
                return


def _walk_to_a_halt(journal: Journal) -> None:
    if journal.end is None:
        check_fit(journal)
    while isinstance(step := control.advance(journal), Wave):
        _run_wave(journal, step)
    if step is not None and (request := journal.pending()):
        notices.announce_request(journal, step, request)


def _run_wave(journal: Journal, wave: Wave) -> None:
    names = control.unsettled(journal, wave)
    slots, abandoned = threading.Semaphore(journal.flow.concurrency), threading.Event()

    def see_through(name: str) -> None:
        with slots:
            while not abandoned.is_set() and (pause := run_task(journal, wave, wave.tasks[name])) is not None:
                time.sleep(pause)

    if len(names) == 1 or journal.flow.concurrency == 1:
        for name in names:
            see_through(name)
        return
    futures = [spawn(partial(see_through, name)) for name in names]
    try:
        wait(futures)
    finally:
        abandoned.set()  # after Ctrl-C, no further attempt starts
    for future in futures:
        future.result()
