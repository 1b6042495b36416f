"""What a route is given, and what it can give besides JSON."""

from typing import NamedTuple

from skymarshal.disruption import Desk
from skymarshal_lambdas.api.access import Caller


class Call(NamedTuple):
    """`thread_id` is empty on a route whose path names no thread."""

    desk: Desk
    caller: Caller
    thread_id: str


class Download(NamedTuple):
    content: bytes
    media_type: str
