"""One session's directory, and the record in it."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from hutch.model import codec
from hutch.model.errors import HutchError
from hutch.model.records import ENDED, Record
from hutch.store import files

CAST = "output.cast"


class KeeperInfo(Struct, frozen=True, kw_only=True):
    """How to reach the keeper, and how to tell its processes from later ones with the same pids."""

    socket: str  # relative to the session's directory, so that a home can be moved
    machine: str
    hostname: str
    boot: str
    started: int | None
    mark: int | None


class Settings(Struct, frozen=True, kw_only=True):
    """How the session was started, as far as `resume` needs it. Of `-e` variables, only the names."""

    agent: str | None = None
    clean_environment: bool = False
    variable_names: list[str] = []
    kept_variables: dict[str, str] = {}
    on_request: str = "wait"
    trust: bool = False
    recorded: bool = False
    owned: bool = False


class Stored(Struct, kw_only=True):
    """The content of record.json."""

    format: int = files.FORMAT
    staged: bool = False  # the start is not committed: the name is taken, but nobody sees the session
    record: Record
    keeper: KeeperInfo
    settings: Settings = Settings()
    last_turn: int = 0
    last_request: int = 0


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.id = os.path.basename(path)
        self.lock = self.file("lock")
        self._record = self.file("record.json")
        self._found: dict[str, Any] = {}  # as it was on disk, with any fields of a newer build

    def file(self, name: str) -> str:
        return f"{self.path}/{name}"

    def read(self) -> Stored:
        """The record, `lost` if its keeper died. Raises FileNotFoundError if there is none.

        The lock is probed first: a keeper writes its last record before it lets go.
        """
        stored = self._load(files.is_locked(self.lock))[0]
        if stored.record.state == "lost":  # or the first probe came before a new keeper had taken its lock
            stored = self._load(files.is_locked(self.lock))[0]
        return stored

    def _load(self, alive: bool) -> tuple[Stored, dict[str, Any]]:
        try:
            with open(self._record, "rb", buffering=0) as file:
                raw = codec.decode(file.readall())
            if isinstance(raw, dict) and raw.get("format") != files.FORMAT:
                raise ValueError(f"it has format {raw.get('format')}, and this build reads {files.FORMAT}")
            stored = msgspec.convert(raw, Stored)
        except FileNotFoundError:
            raise
        except (OSError, ValueError, msgspec.ValidationError) as error:
            raise HutchError(
                "storage",
                f"cannot read {self._record}: {error}",
                f"upgrade hutch if a newer build wrote it; else forget it with `hutch rm --force {self.id}`",
            ) from None
        record = stored.record
        if not alive and record.state not in ENDED:
            record.state, record.source, record.needs, record.requests = "lost", "process", None, []
        return stored, raw

    def take_over(self) -> Stored:
        """The record of a session that has no keeper, for the new holder of its lock."""
        stored, self._found = self._load(alive=False)
        return stored

    def write(self, stored: Stored) -> None:
        """For the holder of the lock. Fields that this build does not know are kept."""
        content: object = stored
        if found := self._found:
            known = msgspec.to_builtins(stored)
            sections = {name: found.get(name, {}) | known[name] for name in ("record", "keeper", "settings")}
            content = found | known | sections
        files.replace(self._record, codec.encode(content) + b"\n")

    @contextlib.contextmanager
    def editing(self) -> Iterator[Stored]:
        """Change the record of a session that has no keeper."""
        with files.locked(self.lock):
            yield (stored := self.take_over())
            self.write(stored)

    def save_screen(self, size: tuple[int, int], paint: bytes) -> None:
        header = codec.encode({"format": files.FORMAT, "size": size})
        files.replace(self.file("screen"), header + b"\n" + paint)

    def load_screen(self) -> tuple[tuple[int, int], bytes] | None:
        """The size and the terminal output that paints the last saved screen."""
        try:
            with open(self.file("screen"), "rb") as file:
                header = codec.decode(file.readline())
                if header["format"] != files.FORMAT:
                    raise ValueError(f"it has format {header['format']}")
                return msgspec.convert(header["size"], tuple[int, int]), file.read()
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
            raise HutchError(
                "storage",
                f"cannot read {self.file('screen')}: {error}",
                "upgrade hutch if a newer build wrote it; `hutch log` may still have what you need",
            ) from None
