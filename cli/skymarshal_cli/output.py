"""Printing. Whatever users wrote is shown as text: never as markup, and never as a terminal's control codes."""

import re
import sys
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
ThreadId = Annotated[str, typer.Argument(metavar="ID", help="The thread.", show_default=False)]

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


@cache
def terminal(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=120 if piped else None)


def say(text: str = "", style: str | None = None) -> None:
    terminal().print(printable(text), style=style, soft_wrap=True)


def warn(text: str) -> None:
    terminal(stderr=True).print(printable(text), style="yellow", soft_wrap=True)


def print_json(value: Any) -> None:
    import msgspec

    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value, enc_hook=str), indent=2) + b"\n")


def report(as_json: bool, value: Any, text: str) -> None:
    """The outcome of a command that has one line to say."""
    if as_json:
        print_json(value)
    else:
        say(text)


def table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> "Table":
    """A column whose title starts with `>` is aligned to the right."""
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for title in columns:
        grid.add_column(title.lstrip(">"), justify="right" if title.startswith(">") else "left", overflow="fold")
    for row in rows:
        grid.add_row(*("" if cell is None else printable(str(cell)) for cell in row))
    return grid


def print_table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    terminal().print(table(columns, rows))
