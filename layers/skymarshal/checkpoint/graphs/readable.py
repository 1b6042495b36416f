"""A graph's records as plain data, for exports. An object is shown as its class's name and its fields, never built."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import UNSET

from skymarshal.checkpoint import values
from skymarshal.checkpoint.graphs import contents, steps
from skymarshal.checkpoint.graphs.chains import Replay
from skymarshal.checkpoint.graphs.patches import Parts
from skymarshal.checkpoint.graphs.steps import Record
from skymarshal.errors import SkyMarshalError

# The extension codes of LangGraph's msgpack.
_OBJECTS = range(6)  # module, class, arguments
_SNAPSHOT = 7  # a delta channel's whole value

_UNREADABLE = (SkyMarshalError, ValueError, TypeError, RecursionError, msgspec.DecodeError)


class Readable:
    """Puts together the full state of any graph record among `records`, from those records alone."""

    def __init__(self, records: Iterable[Record]) -> None:
        newest_first = sorted(records, key=lambda record: record.id, reverse=True)
        self._steps = {step.key: step for step in steps.group(newest_first) if step.saved}
        self._records = {record.id: record for record in newest_first if steps.is_graph_record(record)}
        self._replay = lru_cache(16)(lambda _space: Replay(lambda step: self._steps.get(step.base or ""), None))

    def encoded(self, record_id: str) -> bytes | msgspec.UnsetType:
        """Encoded as a state is. UNSET for a record that is no graph's, is encrypted, or cannot be put together."""
        if record_id not in self._records:
            return UNSET
        try:
            return values.encode(self._plain(self._records[record_id]))
        except _UNREADABLE:
            self._replay.cache_clear()
            return UNSET

    def _plain(self, record: Record) -> dict[str, Any]:
        if steps.TASK in record.id:
            batch = contents.read_batch(record, None)
            writes = [{"channel": write.channel, "value": _value(write.value)} for write in batch.writes]
            return {"task_id": batch.task_id, "task_path": batch.path, "writes": writes}
        step = self._steps[steps.key_of(record.id)]
        return _checkpoint(self._replay(step.space).image(step).parts)


def _checkpoint(parts: Parts) -> dict[str, Any]:
    shown = {name: _value(part) for name, part in contents.channels(parts, contents.VALUE).items()}
    for name, part in contents.channels(parts, contents.HISTORY).items():
        if part:  # only the graph has the reducer that would fold these into one value
            seed = _value(parts.get(contents.SEED + name, b"null"))
            shown[name] = {"seed": seed, "writes": [_value(value) for _, value in contents.items(part)]}
    for name, part in contents.channels(parts, contents.TRANSCRIPT).items():
        shown[name] = [_value(value) for _, value in contents.items(part)]
    return {
        "values": dict(sorted(shown.items())),
        "metadata": _value(parts.get(contents.METADATA, b"null")),
        "parent_id": contents.parent_id(parts),
        "checkpoint": _value(parts.get(contents.CHECKPOINT, b"null")),
    }


def _value(part: bytes) -> Any:
    kind, _, data = part.partition(b"\0")
    try:
        if kind in (b"msgpack", b"json"):
            return _unpack(data) if kind == b"msgpack" else msgspec.json.decode(data)
    except _UNREADABLE:
        pass
    return None if kind == b"null" else {"format": kind.decode(errors="replace"), "data": data}


def _unpack(data: bytes | memoryview) -> Any:
    return msgspec.msgpack.decode(data, ext_hook=_extension)


def _extension(code: int, data: memoryview) -> Any:
    if code in _OBJECTS:
        module, name, arguments, *_ = _unpack(data)
        return {"class": f"{module}.{name}", "value": arguments}
    return _unpack(data) if code == _SNAPSHOT else {"extension": code, "data": bytes(data)}
