"""Plain data to msgpack and back, exactly.

What msgpack and JSON cannot both say is written as a map of one tag, such as `{"$tuple": [1, 2]}`. The tags are a
closed list, so stored bytes never choose what is imported or called.
"""

import math
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import cache
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo, available_timezones

import msgspec

from skymarshal.checkpoint.errors import UnstorableValue

MAX_DEPTH = 100
MAX_STATE_BYTES = 256 * 2**20
MAX_METADATA_BYTES = 64 * 2**10

_UNTAGGED = frozenset({str, bytes, bool, type(None)})
_MAY_HOLD_A_TAG = re.compile(rb"\x81[\xa2-\xaf]\$")  # a map of one short key that starts with "$"

pack = msgspec.msgpack.Encoder().encode
unpack = msgspec.msgpack.Decoder().decode


def encode(value: Any, what: str = "state", limit: int = MAX_STATE_BYTES) -> bytes:
    """`value` as msgpack. The same value always gives the same bytes."""
    try:
        encoded = pack(_tag(value, 0))
    except _Refusal as refusal:
        where = "".join(f"[{step!r:.40}]" for step in reversed(refusal.path[-8:]))
        raise UnstorableValue(f"Cannot store {what}{where}: {refusal}.") from None
    except UnicodeEncodeError as error:
        text = error.object[max(error.start - 20, 0) : error.end + 20]
        raise UnstorableValue(f"Cannot store {what}: the text {text!r} holds a lone surrogate.") from None
    if len(encoded) > limit:
        named = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise UnstorableValue(f"Cannot store {what}: it is {len(encoded):,} bytes encoded, and the limit is {named}.")
    return encoded


def encode_metadata(metadata: dict[str, Any] | None) -> bytes:
    if metadata is not None and type(metadata) is not dict:
        raise UnstorableValue(f"Metadata is a dict, not {type(metadata).__name__}.")
    return encode(metadata or {}, "metadata", MAX_METADATA_BYTES)


def decode(encoded: bytes | bytearray) -> Any:
    """The value that `encode` was given. Raises ValueError for bytes that it cannot have made."""
    try:
        tree = unpack(encoded)
        return _untag(tree) if _MAY_HOLD_A_TAG.search(encoded) else tree
    except (msgspec.DecodeError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(str(error)) from error


def same(one: Any, other: Any) -> bool:
    """Whether two values would be stored alike, the order of their dicts' keys aside. 1, 1.0 and True differ."""
    if type(one) is not type(other):
        return False
    if type(one) is dict:
        others = {encode(key): item for key, item in other.items()}
        keys = [encode(key) for key in one]
        return others.keys() == set(keys) and all(map(same, one.values(), map(others.get, keys)))
    if type(one) in (list, tuple):
        return len(one) == len(other) and all(map(same, one, other))
    return one == other if type(one) in _UNTAGGED else encode(one) == encode(other)


class _Refusal(Exception):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.path: list[object] = []  # innermost step first


def _tag(value: Any, depth: int) -> Any:
    """`value` in msgpack's own types. What needs no tag is returned itself, so that large states are not copied."""
    kind = type(value)
    if kind is int:
        return value if -(2**63) <= value < 2**64 else {"$int": hex(value)}
    if kind is float:
        return value if math.isfinite(value) else {"$float": repr(value)}
    if kind in _CONTAINERS:
        if depth == MAX_DEPTH:
            raise _Refusal(f"it is more than {MAX_DEPTH} levels deep, or holds itself")
        return _CONTAINERS[kind](value, depth + 1)
    if kind in _UNTAGGED:
        return value
    if kind in _SCALARS:
        return _SCALARS[kind](value)
    raise _Refusal(
        f"a value of type {kind.__qualname__} is not plain data; convert it to dicts, lists, text and numbers"
    )


def _tag_dict(value: dict[Any, Any], depth: int) -> Any:
    tagged, plain_keys = value, len(value) != 1 or next(iter(value)) not in _RESERVED
    for key, item in value.items():
        if type(key) is not str:
            plain_keys = False
        if type(item) not in _UNTAGGED:
            try:
                new = _tag(item, depth)
            except _Refusal as refusal:
                refusal.path.append(key)
                raise
            if new is not item:
                tagged = dict(value) if tagged is value else tagged
                tagged[key] = new
    return tagged if plain_keys else {"$dict": [[_tag(key, depth), item] for key, item in tagged.items()]}


def _tag_list(value: list[Any], depth: int) -> list[Any]:
    tagged = value
    for index, item in enumerate(value):
        if type(item) not in _UNTAGGED:
            try:
                new = _tag(item, depth)
            except _Refusal as refusal:
                refusal.path.append(index)
                raise
            if new is not item:
                tagged = list(value) if tagged is value else tagged
                tagged[index] = new
    return tagged


def _tag_clock(value: datetime | time) -> Any:
    """An ISO 8601 text, or where that does not say it all, [text, zone, fold]."""
    zone = value.tzinfo
    if type(zone) is ZoneInfo and zone.key in _zones():
        return [value.replace(tzinfo=None).isoformat(), zone.key, value.fold]
    if zone is not None and type(zone) is not timezone:
        raise _Refusal(f"its time zone is a {type(zone).__qualname__}; use datetime.timezone or a named ZoneInfo")
    return [value.isoformat(), None, 1] if value.fold else value.isoformat()


def _untag_clock(kind: type[datetime] | type[time], content: Any) -> datetime | time:
    text, zone, fold = (content, None, 0) if type(content) is str else content
    value = kind.fromisoformat(text).replace(fold=fold)
    if zone is not None and zone not in _zones():
        raise ValueError(f"unknown time zone {zone!r}")
    return value if zone is None else value.replace(tzinfo=ZoneInfo(zone))


def _untag(tree: Any) -> Any:
    """Turn tags back into values, in place."""
    if type(tree) is list:
        children: Any = enumerate(tree)
    elif type(tree) is dict:
        if len(tree) == 1 and (tag := next(iter(tree))) in _READERS:
            return _READERS[tag](_untag(tree[tag]))
        children = tree.items()
    else:
        return tree
    for key, item in children:
        if type(item) is dict or type(item) is list:
            tree[key] = _untag(item)
    return tree


_zones = cache(available_timezones)

_CONTAINERS: dict[type, Callable[[Any, int], Any]] = {
    dict: _tag_dict,
    list: _tag_list,
    tuple: lambda value, depth: {"$tuple": _tag_list(list(value), depth)},
    set: lambda value, depth: {"$set": sorted(_tag_list(list(value), depth), key=pack)},
    frozenset: lambda value, depth: {"$frozenset": sorted(_tag_list(list(value), depth), key=pack)},
}

_SCALARS: dict[type, Callable[[Any], Any]] = {
    datetime: lambda value: {"$datetime": _tag_clock(value)},
    time: lambda value: {"$time": _tag_clock(value)},
    date: lambda value: {"$date": value.isoformat()},
    timedelta: lambda value: {"$timedelta": [value.days, value.seconds, value.microseconds]},
    Decimal: lambda value: {"$decimal": str(value)},
    UUID: lambda value: {"$uuid": str(value)},
}

_READERS: dict[str, Callable[[Any], Any]] = {
    "$dict": dict,
    "$tuple": tuple,
    "$set": set,
    "$frozenset": frozenset,
    "$int": lambda text: int(text, 16),
    "$float": float,
    "$datetime": lambda content: _untag_clock(datetime, content),
    "$time": lambda content: _untag_clock(time, content),
    "$date": date.fromisoformat,
    "$timedelta": lambda parts: timedelta(*parts),
    "$decimal": Decimal,
    "$uuid": UUID,
}

BYTES_TAG = "$bytes"  # only JSON needs it
_RESERVED = frozenset({*_READERS, BYTES_TAG})
