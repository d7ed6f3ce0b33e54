"""Generates the build's stamp, and the cffi module that calls libghostty-vt. No compiler is needed.

`import pyghostty` parses the library's C declarations each time, for 200 ms and 5 MiB. The generated module
holds the result of that parse. It derives from third-party code, so it is built and never committed.
"""

import hashlib
import json
import re
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MODULE = "src/hutch/terminal/_ghostty_abi.py"

# cffi cannot pass a union by value. This struct has the same size, alignment and calling convention.
POINT_UNION = re.compile(r"typedef union \{[^{}]*\} GhosttyPointValue;")
POINT_STRUCT = "typedef struct { uint16_t x; uint32_t y; uint64_t _padding; } GhosttyPointValue;"


def generate(target: Path) -> None:
    import cffi
    import pyghostty
    from pyghostty._cdef import CDEF

    declarations, replaced = POINT_UNION.subn(POINT_STRUCT, CDEF)
    if replaced != 1:
        raise RuntimeError(f"pyghostty {pyghostty.__version__} declares GhosttyPointValue in an unknown way")
    builder = cffi.FFI()
    builder.cdef(declarations)
    builder.set_source("hutch.terminal._ghostty_abi", None)

    types = json.loads(pyghostty.ffi.string(pyghostty.lib.ghostty_type_json()))["types"]
    cell_bits = {name: field["lsb"] for name, field in types["GhosttyCell"]["bits"].items()}

    # Replaced in one step, because an editable install may be in use.
    with tempfile.TemporaryDirectory(dir=target.parent) as directory:
        draft = Path(directory, target.name)
        builder.emit_python_code(str(draft))
        draft.write_text(f"{draft.read_text()}\nCELL_BITS = {cell_bits!r}\n")
        draft.replace(target)


def stamp(package: Path) -> str:
    """The same for the same sources, wherever and whenever they are built."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*")):
        if path.suffix in (".py", ".toml") and path.name not in ("_ghostty_abi.py", "_stamp.py"):
            content = path.read_bytes()
            digest.update(f"{path.relative_to(package).as_posix()} {len(content)}\n".encode() + content)
    return digest.hexdigest()[:12]


class GeneratingHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        generate(Path(self.root, MODULE))
        build_data["artifacts"].append(f"/{MODULE}")
        # Only into the wheel: among the sources it would go stale under an editable install.
        self._drafts = tempfile.TemporaryDirectory()
        if version != "editable":
            draft = Path(self._drafts.name, "_stamp.py")
            draft.write_text(f"STAMP = {stamp(Path(self.root, 'src/hutch'))!r}\n")
            build_data["force_include"][str(draft)] = "hutch/model/_stamp.py"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._drafts.cleanup()
