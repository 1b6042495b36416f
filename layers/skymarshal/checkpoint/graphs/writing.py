"""Writing a graph's checkpoints and its tasks' results, each as one record."""

import math
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from skymarshal.checkpoint.errors import CheckpointConflict, UnstorableValue
from skymarshal.checkpoint.graphs import contents, patches, removal, steps
from skymarshal.checkpoint.graphs.chains import BaseGone, Cost, Image, StoredBases, lineage
from skymarshal.checkpoint.graphs.patches import Parts
from skymarshal.checkpoint.graphs.reading import Reader, thread_steps
from skymarshal.checkpoint.graphs.steps import Space, Step
from skymarshal.checkpoint.graphs.tips import Tip, Tips
from skymarshal.checkpoint.records import DAY
from skymarshal.checkpoint.saver import CheckpointSaver
from skymarshal.checkpoint.values import MAX_STATE_BYTES

# A chain ends when its patches outweigh its whole checkpoint twice over. Storage then grows in step with what
# changed, and loading in step with the state.
_MIN_PATCH_BYTES = 96 * 2**10
_MIN_WORK = 64 * 2**20
_TRUST_SECONDS = 1.0  # how long a running graph builds on a chain in DynamoDB before it looks that it is still there
_MAX_REMEMBERED = 10_000


class Writer:
    def __init__(self, saver: CheckpointSaver, cipher: steps.Cipher | None, tips: Tips, reader: Reader) -> None:
        self._saver, self._cipher, self._tips, self._reader = saver, cipher, tips, reader
        self._ttl = saver.ttl_days * DAY
        # A chain expires as one, this long after its first checkpoint would. So it takes patches for this long.
        self._slack = min(self._ttl / 20, 2 * DAY)
        self._trust = _TRUST_SECONDS if saver.url.startswith("dynamodb:") else -1.0
        self._next_batch: dict[tuple[str, str], int] = {}

    def append(
        self, space: Space, checkpoint_id: str, parent: Tip | None, parts: Parts, labels: dict[str, Any], *, final: bool
    ) -> None:
        """Store a checkpoint. `final` says that the run may end with it. The same checkpoint again is a no-op."""
        size, key, started = sum(map(len, parts.values())), space.key(checkpoint_id), time.monotonic()
        _check_size(f"checkpoint {checkpoint_id!r}", size)
        base = parent if parent and self._can_patch(parent.image, key, size) else None
        try:
            image = self._save(space, key, parent.image if parent else None, parts, labels, whole=base is None)
        except CheckpointConflict:
            stored = self._reader.read(space, checkpoint_id)
            if stored is None or stored.image.parts != parts:
                raise
            return
        tip = Tip(image, base.anchor, base.seen) if base else Tip(image, key, started)
        if base and (final or time.monotonic() - tip.seen > self._trust):
            tip = self._confirmed(tip)
        self._tips.keep(space, tip)

    def add_batch(self, space: Space, checkpoint_id: str, batch: contents.Batch, labels: dict[str, Any]) -> None:
        """Store writes under their task's next number, so that their order does not depend on any clock."""
        _check_size(f"the writes of task {batch.task_id!r}", sum(len(write.value) for write in batch.writes))
        prefix = steps.task_prefix(space.key(checkpoint_id), batch.task_id)
        state, metadata = steps.wrap(contents.encode_batch(batch), self._cipher)
        number = self._next_batch.get((space.thread_id, prefix), 0)
        while True:
            try:
                record = self._saver.save_checkpoint(
                    space.thread_id,
                    f"{prefix}{number}",
                    state,
                    labels | metadata,
                    name="writes",
                    indexed=False,
                    compress=False,
                    expires_at=self._fresh_expiry(),
                )
            except CheckpointConflict:
                number += 1
            else:
                return self.note_batches([record])

    def copy(self, source_id: str, target_id: str) -> None:
        """Write a thread's checkpoints and writes again in another, oldest first. It can be repeated."""
        now = self._saver.store.clock()
        live = [step for step in reversed(thread_steps(self._saver, source_id)) if step.is_live(now)]
        for image in self._reader.images(live):
            step, parent_id = image.step, contents.parent_id(image.parts)
            space = Space(target_id, step.space.namespace)
            parent = self._reader.recall(space, parent_id) if parent_id else None
            self.append(space, step.checkpoint_id, parent, image.parts, steps.labels_of(step.record), final=False)
            for record in step.tasks:
                batch = contents.read_batch(record, self._cipher)
                self.add_batch(space, step.checkpoint_id, batch, steps.labels_of(record))

    def note_batches(self, records: Iterable[steps.Record]) -> None:
        """Remember which numbers are taken, to save the requests that would find out."""
        if len(self._next_batch) >= _MAX_REMEMBERED:
            self._next_batch.clear()
        for record in records:
            prefix, number = steps.batch_of(record)
            self._next_batch[record.thread_id, prefix] = number + 1

    def _can_patch(self, base: Image, key: str, size: int) -> bool:
        return (
            base.step.key < key
            and base.step.record.expires_at.timestamp() >= self._until()
            and base.cost.patches < max(_MIN_PATCH_BYTES, 2 * base.cost.whole)
            and base.cost.work < max(_MIN_WORK, 16 * size)
        )

    def _save(
        self, space: Space, key: str, parent: Image | None, parts: Parts, labels: dict[str, Any], *, whole: bool
    ) -> Image:
        base = None if whole else parent
        patch, work = patches.make(base.parts if base else {}, parts)
        state, metadata = steps.wrap(patch, self._cipher)
        metadata["until"] = self._until()
        if space.namespace:
            metadata["namespace"] = space.namespace
        if base:
            metadata |= {"root": base.step.root, "depth": base.step.depth + 1}
        record = self._saver.save_checkpoint(
            space.thread_id,
            key + steps.STEP,
            state,
            labels | metadata,
            name="checkpoint",
            parents=[parent.step.record] if parent else [],
            indexed=False,
            compress=False,
            expires_at=base.step.record.expires_at if base else self._fresh_expiry(),
        )
        return Image(Step(key, [record], []), parts, base.cost.plus(record.size, work) if base else Cost(record.size))

    def _confirmed(self, tip: Tip) -> Tip:
        """Look that nobody deleted the chain under a running graph, and make the checkpoint whole if so.

        It looks after writing, and whoever deletes looks after deleting, so one of the two sees the other's work.
        """
        image, seen = tip.image, time.monotonic()
        if self._stranded(tip) and (stranded := self._stranded(tip)):  # the first look may have crossed a pruning
            thread_id = image.step.record.thread_id
            self._saver.store.threads.forget(thread_id)
            whole = removal.make_whole(self._saver, image, self._cipher)
            self._saver.delete_checkpoints(
                entry for key in stranded for entry in self._saver.read_range(thread_id, key)
            )
            image = Image(Step(image.step.key, [whole], []), image.parts, Cost(whole.size))
        return Tip(image, image.step.key, seen)

    def _stranded(self, tip: Tip) -> list[str]:
        """The ids of the patches since the anchor that have lost a base, newest first."""
        passed = []
        try:
            for step in lineage(tip.image.step, StoredBases(self._saver, tip.anchor)):
                passed.append(step.record.id)
                if step.key <= tip.anchor:
                    break
        except BaseGone:
            return passed
        return []

    def _until(self) -> int:
        return math.ceil(self._saver.store.clock() + self._ttl)

    def _fresh_expiry(self) -> datetime:
        return datetime.fromtimestamp(self._until() + self._slack, UTC)


def _check_size(what: str, size: int) -> None:
    if size > MAX_STATE_BYTES:
        raise UnstorableValue(f"Cannot store {what}: it is {size:,} bytes encoded, and the limit is 256 MiB.")
