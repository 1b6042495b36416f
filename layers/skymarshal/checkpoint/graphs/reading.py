"""Reading a graph's checkpoints: one by id, the latest, or a history."""

import math
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from msgspec.structs import replace

from skymarshal.checkpoint.graphs import steps
from skymarshal.checkpoint.graphs.chains import BaseGone, Image, Replay, StoredBases
from skymarshal.checkpoint.graphs.steps import Space, Step
from skymarshal.checkpoint.graphs.tips import Tip, Tips
from skymarshal.checkpoint.saver import CheckpointSaver

_FIRST_PAGE = 4  # a checkpoint, two tasks' writes, and the record that shows there are no more
_HISTORY_PAGE = 64


def thread_steps(saver: CheckpointSaver, thread_id: str) -> list[Step]:
    """All that a thread holds of its graph and subgraphs, each one's newest first."""
    return list(steps.group(saver.read_range(thread_id, steps.PREFIX, reverse=True)))


class Reader:
    def __init__(self, saver: CheckpointSaver, cipher: steps.Cipher | None, tips: Tips) -> None:
        self._saver, self._cipher, self._tips = saver, cipher, tips

    def read(self, space: Space, checkpoint_id: str | None) -> Tip | None:
        """The checkpoint of this id, or the latest, as the store has it now."""
        try:
            return self._read(space, checkpoint_id)
        except BaseGone:  # pruning makes a checkpoint whole before it takes the bases, so look again
            return self._read(space, checkpoint_id)

    def recall(self, space: Space, checkpoint_id: str) -> Tip | None:
        """A checkpoint that the caller has just read or written. Its step's `tasks` may be out of date."""
        tip = self._tips.get(space)
        return tip if tip and tip.image.step.key == space.key(checkpoint_id) else self.read(space, checkpoint_id)

    def tasks(self, space: Space, checkpoint_id: str) -> list[steps.Record]:
        rows = self._saver.read_range(space.thread_id, space.key(checkpoint_id) + steps.TASK)
        return sorted(rows, key=steps.batch_of)

    def history(self, space: Space, before: str | None = None, only: str | None = None) -> Iterator[Image]:
        """A space's checkpoints, newest first: those with ids below `before`, and with the id `only`."""
        prefix, last = space.key(only) + "#" if only else space.prefix, space.key(before) if before else None
        return self.images(self._live(space.thread_id, prefix, last=last, page_size=_HISTORY_PAGE))

    def merged_history(
        self, thread_ids: Iterable[str], before: str | None, namespace: str | None, only: str | None
    ) -> Iterator[Image]:
        """As `history`, across threads and namespaces. It reads them all first, and holds only the ids."""
        found = [
            (step.checkpoint_id, step.space)
            for thread_id in thread_ids
            for step in self._live(thread_id, steps.PREFIX if namespace is None else Space("", namespace).prefix)
            if (not before or step.checkpoint_id < before) and only in (None, step.checkpoint_id)
        ]
        return self.images(self._stretches(sorted(found, reverse=True)))

    def images(self, wanted: Iterable[Step]) -> Iterator[Image]:
        replay = lru_cache(16)(lambda _space: Replay(StoredBases(self._saver), self._cipher))
        for step in wanted:
            try:
                yield replay(step.space).image(step)
            except BaseGone:  # it was pruned or made whole since it was listed
                replay.cache_clear()
                if tip := self.read(step.space, step.checkpoint_id):
                    yield tip.image

    def _read(self, space: Space, checkpoint_id: str | None) -> Tip | None:
        if checkpoint_id:  # it may be an old one, which pruning can take at any moment
            seen, found = -math.inf, self._live(space.thread_id, space.key(checkpoint_id) + "#")
        else:
            seen, found = time.monotonic(), self._live(space.thread_id, space.prefix, page_size=_FIRST_PAGE)
        step, tip = next(found, None), self._tips.get(space)
        if step is None:
            if tip and not checkpoint_id:  # someone has deleted the thread, so the next save must list it again
                self._tips.forget(space.thread_id)
                self._saver.store.threads.forget(space.thread_id)
            return None
        if tip and tip.image.step.record.digest == step.record.digest:
            tip = Tip(replace(tip.image, step=step), tip.anchor, seen)
        else:
            tip = Tip(self._rebuild(step, tip.image if tip else None), step.key, seen)
        self._tips.keep(space, tip)
        return tip

    def _rebuild(self, step: Step, known: Image | None) -> Image:
        """Start from `known` if it is earlier in the same chain, as it is when another process has moved on."""
        if known and known.step.root == step.root and known.step.key < step.key:
            return Replay(StoredBases(self._saver, known.step.key), self._cipher, known).image(step)
        return Replay(StoredBases(self._saver), self._cipher).image(step)

    def _stretches(self, places: list[tuple[str, Space]]) -> Iterator[Step]:
        for space, stretch in groupby(places, lambda place: place[1]):
            keys = [space.key(checkpoint_id) for checkpoint_id, _ in stretch]
            yield from self._live(
                space.thread_id, space.prefix, first=keys[-1], last=keys[0] + "$", page_size=_HISTORY_PAGE
            )

    def _live(
        self,
        thread_id: str,
        prefix: str,
        first: str | None = None,
        last: str | None = None,
        page_size: int | None = None,
    ) -> Iterator[Step]:
        rows = self._saver.read_range(thread_id, prefix, first=first, last=last, reverse=True, page_size=page_size)
        now = self._saver.store.clock()
        return (step for step in steps.group(rows) if step.is_live(now))
