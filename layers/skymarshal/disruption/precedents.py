"""Past approved decisions, kept with their threads and handed to the arbitrator of later ones."""

import logging
from contextlib import suppress

import msgspec

from skymarshal.agents import Precedent
from skymarshal.checkpoint import CheckpointConflict, CheckpointSaver, CorruptCheckpoint, ThreadManager

log = logging.getLogger(__name__)

_CHECKPOINT = "precedent"
_HOW_MANY = 5


def keep(saver: CheckpointSaver, thread_id: str, precedent: Precedent) -> None:
    ThreadManager(saver).get(thread_id)  # a saver that has not seen the thread would try to create it, and may not
    with suppress(CheckpointConflict):  # a thread that is reopened and approved again keeps its first
        saver.save_checkpoint(thread_id, _CHECKPOINT, {"version": 1, "precedent": msgspec.to_builtins(precedent)})


def recent(saver: CheckpointSaver) -> tuple[Precedent, ...]:
    """The latest few. One that cannot be read is left out, because no decision depends on precedent."""
    threads = ThreadManager(saver).list("completed", limit=50)
    found = []
    for thread in [thread for thread in threads if "disruption" in thread.metadata][:_HOW_MANY]:
        try:
            if checkpoint := saver.load_checkpoint(thread.thread_id, _CHECKPOINT):
                found.append(msgspec.convert(checkpoint.state["precedent"], Precedent))
        except CorruptCheckpoint:
            log.exception("precedent not read", extra={"precedent": thread.thread_id})
    return tuple(found)
