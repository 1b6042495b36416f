"""What a record's header says of a graph's step, for `history` to show. It is never encrypted, and holds no state."""

from typing import Any

from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, TASKS

from skymarshal.checkpoint.graphs.contents import Batch

_NODE_PATH = "~__pregel_pull, "
_TRIGGERS = ("branch:to:", "join:", "__start__", TASKS)
_STATUSES = {ERROR: "error", INTERRUPT: "interrupted"}


def of_checkpoint(metadata: CheckpointMetadata) -> dict[str, Any]:
    step = metadata.get("step")
    texts = {name: str(value) for name in ("source", "run_id") if (value := metadata.get(name)) is not None}
    return texts | ({"step": step} if type(step) is int else {})


def of_batch(batch: Batch) -> dict[str, Any]:
    status = next((_STATUSES[write.channel] for write in batch.writes if write.channel in _STATUSES), None)
    agent = batch.path.removeprefix(_NODE_PATH) if batch.path.startswith(_NODE_PATH) else None
    return {name: value for name, value in (("agent", agent), ("status", status)) if value}


def may_end_run(checkpoint: Checkpoint) -> bool:
    """False if the step is known to have set off another. A wrong True costs one read."""
    return not any(channel.startswith(_TRIGGERS) for channel in checkpoint.get("updated_channels") or ())
