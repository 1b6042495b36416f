"""Whether a thread can go on from its history: the definition still fits it, and its results can be read."""

from collections.abc import Iterator

from skymarshal.checkpoint import CorruptCheckpoint
from skymarshal.workflow.context import GoBack
from skymarshal.workflow.definition import Wave
from skymarshal.workflow.errors import DefinitionChanged
from skymarshal.workflow.journal import Journal
from skymarshal.workflow.records import ONWARD


def check_fit(journal: Journal) -> None:
    """Raise unless the definition has every step that the thread has met, in that order. It may have gained more."""
    for problem in _misfits(journal):
        raise DefinitionChanged(
            f"thread {journal.thread_id!r} does not fit workflow {journal.flow.name!r} as it is now defined: {problem}"
        )


def find_damage(journal: Journal) -> GoBack | None:
    """The way back to the first wave that has a corrupt result."""
    position = journal.position()
    reached = journal.flow.steps[: journal.flow.index[position.name] + 1] if position else ()
    for wave in (step for step in reached if isinstance(step, Wave)):
        try:
            counted = journal.sound_closing(wave).results if wave is not position else journal.results_so_far(wave)
        except CorruptCheckpoint as error:
            return GoBack(wave.name, str(error), tasks=())  # the results are whole: they need only be closed again
        if corrupt := {task: id for task, id in counted.items() if journal.salvage(id) is None}:
            return GoBack(wave.name, f"corrupt checkpoint: {', '.join(corrupt.values())}", tasks=corrupt)
    return None


def _misfits(journal: Journal) -> Iterator[str]:
    flow = journal.flow
    if journal.start.workflow != flow.name:
        yield f"it belongs to workflow {journal.start.workflow!r}"
    for entry in [*journal.entries.values(), *(journal.approvals.values() if _may_be_at_gate(journal) else ())]:
        name, after = entry.metadata.get("wave"), entry.metadata.get("after")
        if name is not None and name not in flow.index:
            yield f"its step {name!r} is gone"
        elif name is not None and entry.protected and isinstance(flow.steps[flow.index[name]], Wave):
            yield f"its step {name!r} was a gate, and is now a wave"
        elif name is not None and after in flow.index and flow.index[after] > flow.index[name]:
            yield f"{name!r} ran after {after!r}, and now comes before it"
    for step in flow.steps:
        closing = journal.closing(step)
        if closing is None or closing.turn != ONWARD or not (closing.results or closing.failures or closing.verdict):
            continue
        had, has = {*closing.results, *closing.failures}, set(step.tasks if isinstance(step, Wave) else ())
        if had != has:
            yield f"its finished step {step.name!r} had the tasks {sorted(had)}, and now has {sorted(has)}"


def _may_be_at_gate(journal: Journal) -> bool:
    """A request is a protected record, and a thread in the middle of a wave has none pending."""
    position = journal.position()
    return not isinstance(position, Wave) or journal.opening_id(position) not in journal.entries
