"""One JSON line for each log record, the library's included, with the thread that it belongs to."""

import functools
import logging
from collections.abc import Callable
from typing import Any, TypeVar

from aws_lambda_powertools import Logger

Result = TypeVar("Result")

logger = Logger(utc=True)

_library = logging.getLogger("skymarshal")
_library.handlers = [logger.registered_handler]
_library.setLevel(logger.log_level)
_library.propagate = False  # Lambda's own handler on the root logger would print each line again


def logged(handler: Callable[[Any, Any], Result]) -> Callable[[Any, Any], Result]:
    """Put the request id, and the event's `thread_id` if it has one, on each line that a handler logs.

    The event itself is never logged, because it may hold a task token or passenger data.
    """

    @functools.wraps(handler)
    def wrapper(event: Any, context: Any) -> Result:
        logger.clear_state()
        logger.append_keys(request_id=getattr(context, "aws_request_id", None))
        if isinstance(event, dict):
            log_thread(event.get("thread_id"))
        try:
            return handler(event, context)
        except Exception:
            logger.exception("The handler failed")
            raise

    return wrapper


def log_thread(thread_id: str | None) -> None:
    """Name the thread on every line from here to the end of the invocation."""
    logger.append_keys(thread_id=thread_id)
