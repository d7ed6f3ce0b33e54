"""A session's screen: an emulator, and those who watch what it is fed."""

from collections.abc import Callable

from hutch.terminal.emulator import Emulator


class Display:
    def __init__(self, size: tuple[int, int]) -> None:
        self.emulator = Emulator(*size)
        self.revision = 0
        self.on_output: list[Callable[[bytes], None]] = []

    def show(self, data: bytes) -> None:
        self.emulator.feed(data)
        self._changed(data)

    def resize(self, size: tuple[int, int]) -> None:
        self.emulator.resize(*size)
        self._changed(b"")

    def _changed(self, data: bytes) -> None:
        self.revision += 1
        for listener in self.on_output:
            listener(data)
