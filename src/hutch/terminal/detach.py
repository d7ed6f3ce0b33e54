"""Finds hutch's own keys, such as the one that detaches, in what a terminal sends."""

import re

from hutch.terminal.keyboard import MAX_PARAMETERS, PASTE_END, PASTE_START, cut_paste_end, read_press
from hutch.terminal.keys import CTRL, control_code, parse_key

_CUT_KEY = re.compile(rb"\x1b(?:\[[0-9;:]{0,%d})?\Z" % MAX_PARAMETERS)


def control_key(key: str) -> tuple[str, bytes]:
    """Its character and legacy code. Raises ValueError unless it is a control key that can be spared."""
    character, modifiers = parse_key(key)
    code = control_code(character) if len(character) == 1 and modifiers == CTRL else None
    if code is None or code in "\x1b\r\n\t\x7f\x08\x03":
        raise ValueError(f"{key!r} cannot be taken from programs: use a control key such as C-\\ or C-]")
    return character, code.encode()


class DetachScanner:
    """Finds the detach key, or another of hutch's own, in a terminal's input. `found` is the last one."""

    def __init__(self, *keys: str) -> None:
        self._keys = {key: control_key(key) for key in keys or ["C-\\"]}
        self.found: str | None = None
        codes = b"".join(re.escape(code) for _, code in self._keys.values())
        self._candidates = re.compile(rb"[%s]|\x1b\[[0-9;:]{1,%d}[u~]" % (codes, MAX_PARAMETERS))
        self._in_paste = False
        # The start of a sequence, and how much of it has been forwarded. It is remembered even then, so
        # that a paste is still recognised when its marker comes slowly.
        self._prefix = b""
        self._forwarded = 0

    @property
    def pending(self) -> bool:
        """Whether bytes are held that may start the key. Call `flush` if no more come soon."""
        return len(self._prefix) > self._forwarded

    def flush(self) -> bytes:
        held, self._forwarded = self._prefix[self._forwarded :], len(self._prefix)
        return held

    def feed(self, data: bytes) -> tuple[bytes, bool]:
        """The bytes to forward, and whether the key came after them. What follows the key is dropped."""
        data, forwarded, at = self._prefix + data, self._forwarded, 0
        self._prefix, self._forwarded = b"", 0
        while True:
            if self._in_paste:
                end = data.find(PASTE_END, at)
                if end < 0:
                    self._prefix = data[cut_paste_end(data, at) :]
                    self._forwarded = len(self._prefix)
                    return data[forwarded:], False
                self._in_paste, at = False, end + len(PASTE_END)
            match = self._candidates.search(data, at)
            if match is None:
                break
            press = read_press(match[0])
            for key, (character, code) in self._keys.items():
                if match[0] == code or (press is not None and press.is_control(character)):
                    self.found = key
                    return data[forwarded : match.start()], True
            self._in_paste, at = match[0] == PASTE_START, match.end()
        cut = _CUT_KEY.search(data, at)
        stop = cut.start() if cut else len(data)
        self._prefix, self._forwarded = data[stop:], max(0, forwarded - stop)
        return data[forwarded:stop], False
