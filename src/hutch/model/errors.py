"""The one exception that leaves hutch, and the exit status of each of its codes."""

from typing import Literal, Self, cast

Code = Literal[
    "usage",
    "not_found",
    "ambiguous",
    "name_taken",
    "wrong_state",
    "version_skew",
    "needs_you",
    "timeout",
    "interrupted",
    "program_not_found",
    "start_failed",
    "reload_failed",
    "port_in_use",
    "child_exited",
    "malformed_reply",
    "version_mismatch",
    "integrity",
    "unsupported_platform",
    "insecure_url",
    "download_failed",
    "install_failed",
    "ended",
    "turn_failed",
    "not_confirmed",
    "survivors",
    "bad_config",
    "unauthorized",
    "forbidden",
    "busy",
    "connection",
    "unreachable",
    "hutch_missing",
    "protocol",
    "storage",
    "internal",
]

# Every other code, one from a newer keeper included, exits 1.
_EXIT_STATUS = {
    "usage": 2,
    "bad_config": 2,
    "not_found": 3,
    "ambiguous": 3,
    "name_taken": 4,
    "wrong_state": 4,
    "port_in_use": 4,
    "version_skew": 5,
    "needs_you": 6,
    "timeout": 124,
    "program_not_found": 127,
    "interrupted": 130,
}

Fault = tuple[str, str, str]  # an error as data: its code, message and hint


class HutchError(Exception):
    """Any failure. `code` is for programs, `message` gives the cause and `hint` the cure."""

    def __init__(self, code: Code, message: str, hint: str) -> None:
        super().__init__(code, message, hint)
        self.code: str = code
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return self.message

    @property
    def __notes__(self) -> list[str]:  # type: ignore[override]
        """A traceback shows the cure too."""
        notes: list[str] = self.__dict__.setdefault("_notes", [""])
        notes[0] = f"hint: {self.hint}"
        return notes

    @classmethod
    def _of(cls, fault: Fault) -> Self:
        return cls(cast(Code, fault[0]), *fault[1:])


def exit_status(error: HutchError) -> int:
    return _EXIT_STATUS.get(error.code, 1)
