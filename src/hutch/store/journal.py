"""A session's numbered events, as JSON Lines in segments named after their first number."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from hutch.model import codec
from hutch.model.errors import HutchError
from hutch.model.limits import MIB
from hutch.model.records import timestamp
from hutch.store import files
from hutch.store.folder import Folder

SEGMENT_BYTES = 32 * MIB
SEGMENTS = 8  # the oldest goes when another is begun
UNWRITTEN_BYTES = 8 * MIB  # kept in memory while the disk is full; later events are counted, not numbered

_HEADER = codec.encode({"format": files.FORMAT}) + b"\n"
_SEGMENT = re.compile(r"journal-(\d+)\.jsonl")
_SEQ = re.compile(rb'\{"seq":(\d+),')


def _segments(folder: Folder) -> list[tuple[int, str]]:
    found = filter(None, map(_SEGMENT.fullmatch, os.listdir(folder.path)))
    return sorted((int(match[1]), folder.file(match[0])) for match in found)


class Journal:
    """The writing end, for the holder of the session's lock. It goes on from what is there."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._unwritten: list[bytes] = []
        self._unwritten_bytes = self._dropped = 0
        self._descriptor: int | None = None
        self._size = 0
        self.written = 0  # the number of the last event on disk
        if segments := _segments(folder):
            self._reopen(*segments[-1])

    def _reopen(self, first: int, path: str) -> None:
        self.written = first - 1
        with open(path, "rb") as file:
            for line in file:
                if line.endswith(b"\n"):
                    self._size += len(line)
                    self.written = _seq_of(line) or self.written
        if self._size:
            self._descriptor = files.create(path, os.O_APPEND)
            os.ftruncate(self._descriptor, self._size)  # drops a torn last line

    def add(self, kind: str, **fields: object) -> None:
        if self._unwritten_bytes > UNWRITTEN_BYTES:
            with contextlib.suppress(OSError):
                self.flush()
        if self._unwritten_bytes > UNWRITTEN_BYTES:
            self._dropped += 1
            return
        seq = self.written + len(self._unwritten) + 1
        line = codec.encode({"seq": seq, "time": timestamp(), "type": kind, **fields}) + b"\n"
        self._unwritten.append(line)
        self._unwritten_bytes += len(line)

    def flush(self) -> None:
        """Write all or nothing. After an OSError the events are still here for the next try."""
        if not self._unwritten:
            return
        if self._descriptor is None or self._size >= SEGMENT_BYTES:
            self._begin_segment()
        assert self._descriptor is not None
        data = b"".join([_HEADER * (not self._size), *self._unwritten])
        try:
            files.write_all(self._descriptor, data)
        except OSError:
            # A reader may have seen whole lines of this; the next try writes the same lines again.
            os.ftruncate(self._descriptor, self._size)
            raise
        self._size += len(data)
        self.written += len(self._unwritten)
        self._unwritten, self._unwritten_bytes = [], 0
        if self._dropped:
            dropped, self._dropped = self._dropped, 0
            self.add("notice", message=f"{dropped} events were not kept while the disk could not be written")
            self.flush()

    def _begin_segment(self) -> None:
        path = self._folder.file(f"journal-{self.written + 1:012}.jsonl")
        descriptor = files.create(path, os.O_APPEND | os.O_TRUNC)
        self.close()
        self._descriptor, self._size = descriptor, 0
        for _, old in _segments(self._folder)[:-SEGMENTS]:
            os.unlink(old)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def read(folder: Folder, after: int = 0) -> Iterator[dict[str, Any]]:
    """The events past `after` that are on disk. A jump in `seq` means that some were rotated away."""
    segments = _segments(folder)
    for index, (_, path) in enumerate(segments):
        if index + 1 < len(segments) and segments[index + 1][0] <= after + 1:
            continue
        with _opened(path) as file:
            if file is None:
                continue
            _seek(file, after)
            for line in file:
                if not line.endswith(b"\n"):
                    break  # torn, or being written just now
                if _seq_of(line) > after and (event := _parse(line)):
                    yield event


def read_backwards(folder: Folder, kind: str) -> Iterator[dict[str, Any]]:
    """The events of one type, newest first."""
    wanted = b'"type":"%s"' % kind.encode()
    for _, path in reversed(_segments(folder)):
        with _opened(path) as file:
            lines = [line for line in file or () if line.find(wanted, 0, 128) >= 0]
        yield from filter(None, map(_parse, reversed(lines)))


@contextlib.contextmanager
def _opened(path: str) -> Iterator[BinaryIO | None]:
    """A segment, past its header. None if it was rotated away since it was listed."""
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(open(path, "rb"))
        except FileNotFoundError:
            yield None
            return
        header = _parse(file.readline())
        if header and header.get("format") != files.FORMAT:
            raise HutchError("storage", f"{path} has format {header.get('format')}", "upgrade hutch")
        yield file


def _seek(file: BinaryIO, after: int) -> None:
    """Move to the start of a line shortly before the event that follows `after`."""
    low, high = file.tell(), os.fstat(file.fileno()).st_size
    while high - low > 8192:
        middle = (low + high) // 2
        file.seek(middle)
        file.readline()
        start = file.tell()
        if start < high and 0 < _seq_of(file.readline(32)) <= after:
            low = start
        else:
            high = middle
    file.seek(low)


def _seq_of(line: bytes) -> int:
    match = _SEQ.match(line)
    return int(match[1]) if match else 0


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        value = codec.decode(line)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
