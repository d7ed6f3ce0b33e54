"""Loads libghostty-vt from pyghostty's wheel, without importing pyghostty (see hatch_build.py)."""

import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from hutch.terminal._ghostty_abi import CELL_BITS, ffi

__all__ = ["CELL_BITS", "GhosttyError", "allocated", "check", "ffi", "lib", "sized", "string"]


class GhosttyError(RuntimeError):
    """The library refused a call."""


def _library_path() -> str:
    spec = find_spec("pyghostty")
    if spec is None or spec.origin is None:
        raise ImportError("pyghostty is not installed; reinstall hutch")
    suffix = "dylib" if sys.platform == "darwin" else "so"
    return os.path.join(os.path.dirname(spec.origin), "_lib", f"libghostty-vt.{suffix}")


lib = ffi.dlopen(_library_path())


def check(result: int) -> None:
    if result != lib.GHOSTTY_SUCCESS:
        raise GhosttyError(f"libghostty-vt error {result}")


def sized(ctype: str) -> Any:
    """A new struct of the kind whose first field states its own size."""
    return ffi.new(f"{ctype}*", {"size": ffi.sizeof(ctype)})


def string(value: Any) -> bytes:
    """Copy a borrowed `GhosttyString`."""
    return bytes(ffi.buffer(value.ptr, value.len)) if value.len else b""


def allocated(function: Callable[..., int], handle: Any) -> bytes:
    """Call one of the `*_alloc` functions, copy its bytes and free them."""
    pointer, size = ffi.new("uint8_t**"), ffi.new("size_t*")
    check(function(handle, ffi.NULL, pointer, size))
    try:
        return bytes(ffi.buffer(pointer[0], size[0])) if size[0] else b""
    finally:
        lib.ghostty_free(ffi.NULL, pointer[0], size[0])
