"""Refuses arguments before they are sent: the apphost drops a request that it cannot read, in silence."""

import os
from collections.abc import Sequence

from hutch.model import limits
from hutch.model.errors import HutchError


def text(name: str, value: object) -> str:
    plain = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(plain, str):
        raise HutchError("usage", f"{name} cannot be {type(plain).__name__}", "give a string or a path")
    if "\0" in plain or plain.encode(errors="replace").decode() != plain:
        raise HutchError("usage", f"{name} holds a NUL or is not UTF-8", "the apphost takes only text")
    return plain


def command(words: object) -> tuple[str, ...]:
    if isinstance(words, str | bytes) or not isinstance(words, Sequence) or not words:
        raise HutchError("usage", "the command is not a list of words", 'write it as ["vim", "notes.txt"]')
    checked = tuple(text("a word of the command", word) for word in words)
    data("the command", "".join(checked).encode(), limits.APPHOST_INPUT_BYTES)
    return checked


def absolute(name: str, value: object) -> str:
    try:
        return text(name, os.path.abspath(text(name, value)))
    except OSError:
        raise HutchError("usage", "the current folder is gone", f"give {name} in full") from None


def folder(value: object) -> str:
    """In full, since the apphost's current folder is not ours."""
    path = absolute("cwd", value)
    if not os.path.isdir(path):
        raise HutchError("usage", f"{path!r} is not a folder", "give a cwd that exists")
    return path


def data(name: str, value: object, limit: int) -> bytes:
    if not isinstance(value, bytes | bytearray):
        raise HutchError("usage", f"{name} cannot be {type(value).__name__}", "encode it as bytes")
    if len(value) > limit:
        raise HutchError("usage", f"{name} is longer than {limit // limits.KIB} KiB", "send less")
    return bytes(value)


def size(value: tuple[int, int]) -> tuple[int, int]:
    if not isinstance(value, tuple | list) or [type(side) for side in value] != [int, int]:
        raise HutchError("usage", "the size is not two whole numbers", "write it as (columns, rows)")
    limits.check_size(value)
    columns, rows = value
    if columns * rows > limits.APPHOST_CELLS:
        raise HutchError(
            "usage",
            f"the frames of a {columns}x{rows} screen would be too large to read",
            f"use at most {limits.APPHOST_CELLS:,} cells",
        )
    return columns, rows
