"""Calling a user's function: plain or async, within a time limit, and telling a throttle from a failure."""

import contextvars
import os
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

import msgspec

from skymarshal.aws import THROTTLING_CODES, error_code

T = TypeVar("T")

_MOST_IDLE = 16


class OutOfTime(Exception):
    """The function has not returned within its time."""


_idle: list[SimpleQueue[Callable[[], None]]] = []  # the inboxes of threads that have nothing to do
os.register_at_fork(after_in_child=_idle.clear)


def spawn(fn: Callable[[], T]) -> Future[T]:
    """Run `fn` on a daemon thread, which unlike a pool's worker cannot keep the process from exiting.

    A thread is used again, because starting one costs as much as the rest of a small task.
    """
    future: Future[T] = Future()
    context = contextvars.copy_context()

    def run() -> None:
        try:
            future.set_result(context.run(fn))
        except BaseException as error:  # noqa: BLE001 - raised again in whoever waits
            future.set_exception(error)

    try:
        inbox = _idle.pop()
    except IndexError:
        threading.Thread(target=_serve, args=(inbox := SimpleQueue(),), daemon=True).start()
    inbox.put(run)
    return future


def _serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        inbox.get()()
        if len(_idle) >= _MOST_IDLE:
            return
        _idle.append(inbox)


def call(fn: Callable[[], Any], timeout: float) -> Any:
    """What `fn` returns. Past the timeout a coroutine is cancelled; a plain function can only be left behind."""

    def run() -> Any:
        answer = fn()
        return _awaited(answer, timeout) if isinstance(answer, Awaitable) else answer

    future = spawn(run)
    if not wait([future], timeout).done:
        raise OutOfTime
    return future.result()


def _awaited(answer: Awaitable[T], timeout: float) -> T:
    import asyncio  # slow to import, and most workflows have no async task

    async def within_time() -> T:
        try:
            async with asyncio.timeout(timeout) as limit:
                return await answer
        except TimeoutError:
            if limit.expired():
                raise OutOfTime from None
            raise

    return asyncio.run(within_time())


def is_throttle(error: BaseException | None) -> bool:
    """Whether `error`, or what caused it, is a service saying "too many requests"."""
    for _ in range(10):
        if error is None:
            break
        if error_code(error) in THROTTLING_CODES or getattr(error, "status_code", None) == 429:
            return True
        error = error.__cause__
    return False


def plain(value: Any) -> Any:
    """`value` with its Structs and mappings as dicts. All else is left for the store to keep exactly, or refuse."""
    if isinstance(value, msgspec.Struct):
        return msgspec.msgpack.decode(msgspec.msgpack.encode(msgspec.to_builtins(value)))  # its tuples become lists
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    return value
