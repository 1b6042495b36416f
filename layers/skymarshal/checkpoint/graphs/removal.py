"""Deleting some of a graph's checkpoints, so that all the others load at every moment."""

from collections.abc import Iterable, Sequence

from skymarshal.checkpoint.errors import CheckpointConflict
from skymarshal.checkpoint.graphs import patches, steps
from skymarshal.checkpoint.graphs.chains import BaseGone, Image, Replay
from skymarshal.checkpoint.graphs.reading import thread_steps
from skymarshal.checkpoint.graphs.steps import Step
from skymarshal.checkpoint.model import Checkpoint
from skymarshal.checkpoint.records import Entry
from skymarshal.checkpoint.saver import CheckpointSaver


def remove(
    saver: CheckpointSaver, thread_id: str, held: Sequence[Step], unwanted: Sequence[Step], cipher: steps.Cipher | None
) -> None:
    """Delete `unwanted`, which are among the steps that the thread `held`, both newest first."""
    if not unwanted:
        return
    gone, known = {step.key for step in unwanted}, {step.key: step for step in held if step.saved}
    replay = Replay(lambda step: known.get(step.base or ""), cipher)

    def detach(candidates: Iterable[Step]) -> None:
        for step in candidates:
            if step.saved and step.key not in gone:
                if step.base in gone:
                    make_whole(saver, replay.image(step), cipher)
                if step.base in gone or len(step.saved) > 1:
                    saver.delete_checkpoints(_entries(step.saved[:1]))

    detach(reversed(held))
    saver.delete_checkpoints(entries_of(unwanted))
    try:
        detach(reversed(thread_steps(saver, thread_id)))  # what a running graph has added meanwhile
    except BaseGone:  # it stands on what was added and is unwanted too, so its writer will make it whole
        return


def make_whole(saver: CheckpointSaver, image: Image, cipher: steps.Cipher | None) -> Checkpoint:
    """Store a checkpoint again without a base. It keeps its expiry, as the patches on it count on that."""
    record = image.step.record
    state, metadata = steps.wrap(patches.make({}, image.parts)[0], cipher)
    labels = {name: value for name, value in record.metadata.items() if name not in ("root", "depth", "cipher")}
    try:
        return saver.save_checkpoint(
            record.thread_id,
            image.step.key + steps.FULL,
            state,
            labels | metadata,
            name=record.name,
            parents=[record],
            indexed=False,
            compress=False,
            expires_at=record.expires_at,
        )
    except CheckpointConflict as conflict:  # someone else has just done it
        return conflict.stored


def entries_of(chosen: Iterable[Step]) -> list[Entry]:
    """Each checkpoint comes before its writes, so that a delete that is cut short leaves none without them."""
    return _entries(record for step in chosen for record in (*step.saved, *step.tasks))


def _entries(records: Iterable[steps.Record]) -> list[Entry]:
    return [record for record in records if isinstance(record, Entry)]
