"""Results go to stdout and all else to stderr. Whatever an agent or a user wrote is escaped here."""

import contextlib
import io
import os
import re
import sys
import unicodedata
from collections.abc import Sequence

from hutch.model import codec
from hutch.model.errors import HutchError
from hutch.model.text import HIDDEN, one_line, safe

_COLOURS = {"red": 31, "green": 32, "yellow": 33, "cyan": 36, "faint": 2, "bold": 1}
_KEPT_COLUMNS, _NARROWEST = 3, 12

Styled = str | tuple[str, str | None]


def set_up_streams() -> None:
    """A closed stream is given /dev/null, so that no socket can take its number."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, open(descriptor, "w" if descriptor else "r"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def result(text: str) -> None:
    print(safe(text))


def as_json(value: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(_json(value).encode() + b"\n")


def _json(value: object) -> str:
    """JSON lets C1 and bidirectional controls stand unescaped, and this may be read on a terminal."""
    text = codec.encode(value).decode()
    if text.isprintable():
        return text
    return re.sub(f"[{HIDDEN}]", lambda match: f"\\u{ord(match[0]):04x}", text)


def note(text: str) -> None:
    with contextlib.suppress(OSError):
        print(f"hutch: {one_line(text)}", file=sys.stderr, flush=True)


def warn(error: HutchError) -> None:
    """For a problem that does not end the command."""
    note(f"{error.message}; {error.hint}")


class _Errors:
    as_json = False

    def report(self, error: HutchError) -> None:
        if self.as_json:
            text = _json({"error": {"code": error.code, "message": error.message, "hint": error.hint}})
        else:
            text = f"hutch: {one_line(error.message)}\nhint: {one_line(error.hint)}"
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        with contextlib.suppress(OSError):
            print(text, file=sys.stderr, flush=True)


errors = _Errors()


def _has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def paint(text: str, colour: str | None) -> str:
    if colour and _has_colour():
        return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m"
    return text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum((unicodedata.east_asian_width(c) in "WF") + (not unicodedata.combining(c)) for c in text)


def _fit(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[:width]
    while _width(text) > width - 3:
        text = text[:-1]
    return text + "..."


def table(header: Sequence[str], rows: Sequence[Sequence[Styled]]) -> None:
    cells = [
        [(one_line(cell), None) if isinstance(cell, str) else (one_line(cell[0]), cell[1]) for cell in row]
        for row in ([(title, "faint") for title in header], *rows)
    ]
    widths = [max(_width(text) for text, _ in column) for column in zip(*cells, strict=True)]
    # On a terminal the last columns give way, so that a row stays on one line.
    room = os.get_terminal_size(1).columns if sys.stdout.isatty() else 0
    while room and len(widths) > _KEPT_COLUMNS and (excess := sum(widths) + 2 * len(widths) - 2 - room) > 0:
        widths[-1:] = [widths[-1] - excess] if widths[-1] - excess >= _NARROWEST else []
    coloured = _has_colour()

    def padded(cell: tuple[str, str | None], width: int) -> str:
        text = _fit(cell[0], width)
        return (paint(text, cell[1]) if coloured else text) + " " * (width - _width(text))

    print("\n".join("  ".join(map(padded, row, widths)).rstrip() for row in cells))
