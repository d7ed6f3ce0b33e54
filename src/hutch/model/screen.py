"""What a session's terminal shows."""

from msgspec import Struct


class Cell(Struct, frozen=True, omit_defaults=True):
    """One column of one row. The column after a wide character has empty text.

    A colour is a palette index from 0 to 255, `#rrggbb`, or None for the terminal's default.
    """

    text: str
    fg: int | str | None = None
    bg: int | str | None = None
    bold: bool = False
    faint: bool = False
    italic: bool = False
    underline: bool = False
    blink: bool = False
    inverse: bool = False
    invisible: bool = False
    strikethrough: bool = False
    link: str | None = None


class Screen(Struct, frozen=True, kw_only=True):
    """A read of the screen. `size` is (columns, rows); `cursor` is (column, row), counted from 0.

    `text` starts with the rows of history that were asked for, and has no trailing blank rows.
    `cells` covers the screen alone, and is None unless it was asked for.
    """

    text: str
    size: tuple[int, int]
    cursor: tuple[int, int]
    title: str = ""
    cells: list[list[Cell]] | None = None

    def __repr__(self) -> str:
        last = self.text.rpartition("\n")[2].strip()[:60]
        return f"<hutch.Screen {self.size[0]}x{self.size[1]}, cursor {self.cursor}, last line {last!r}>"
