"""The git branch of a directory, from its files. Running git would cost a process for each session."""

import os

_READ_BYTES = 4096
_SHORT_COMMIT = 7


def branch(directory: str) -> str | None:
    """The branch, or the commit of a detached head. None outside a repository, or if it cannot be told."""
    try:
        if not os.path.isdir(directory):
            return None
        while not os.path.lexists(git := os.path.join(directory, ".git")):
            if directory == (directory := os.path.dirname(directory)):
                return None
        if not os.path.isdir(git):  # a worktree or a submodule
            git = os.path.join(directory, _first_line(git).removeprefix("gitdir: "))
        head = _first_line(os.path.join(git, "HEAD"))
    except (OSError, ValueError):
        return None
    if head.startswith("ref: "):
        name = head.removeprefix("ref: ").removeprefix("refs/heads/")
        return None if name == ".invalid" else name  # a reftable repository keeps the real one elsewhere
    is_commit = len(head) in (40, 64) and not head.strip("0123456789abcdef")
    return head[:_SHORT_COMMIT] if is_commit else None


def _first_line(path: str) -> str:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)  # it may be a pipe
    try:
        return os.fsdecode(os.read(descriptor, _READ_BYTES)).partition("\n")[0].strip()
    finally:
        os.close(descriptor)
