"""Removes a workspace. The caller holds the session's lock, and its processes have ended."""

import contextlib
import os
import shlex
import shutil
import stat

from hutch.model.errors import HutchError
from hutch.model.limits import RISKS_SHOWN
from hutch.model.text import shorten
from hutch.store import files
from hutch.workspace import risks
from hutch.workspace.git import GitFailed
from hutch.workspace.place import Place

_RISK_LENGTH = 200


def remove(place: Place, force: bool) -> str | None:
    """Returns a note on what stays."""
    if os.path.islink(place.path):
        raise _by_hand(place, "it has become a link")
    if not force:
        _check(place)
    if place.origin.kind == "worktree":
        return _remove_worktree(place)
    if os.path.lexists(place.path):
        with files.reporting("remove the workspace"):
            _unlock(place.path)
            shutil.rmtree(place.path)
    return None


def undo(place: Place) -> bool:
    """For a start that was never committed. False if the workspace stays, as it may hold work."""
    try:
        if place.origin.kind == "worktree" and not place.origin.used:
            with contextlib.suppress(GitFailed):  # a killed `worktree add` leaves its lock
                place.source_git()("worktree", "unlock", place.path)
            with contextlib.suppress(OSError):
                os.rmdir(place.path)
        remove(place, force=not place.origin.used)
    except HutchError:
        return False
    return True


def _check(place: Place) -> None:
    name = place.stored.record.name
    discard = f"`hutch rm --force {name}` discards it"
    try:
        found = risks.find(place)
    except (HutchError, OSError, ValueError, RecursionError) as error:
        raise HutchError(
            "wrong_state",
            f"cannot tell whether the workspace of {name} holds work, so all of it is at risk: {error}",
            f"look in {place.path}; {discard}",
        ) from None
    if found:
        shown = [shorten(each, _RISK_LENGTH) for each in found[:RISKS_SHOWN]]
        shown += [f"and {len(found) - RISKS_SHOWN} more"] * (len(found) > RISKS_SHOWN)
        save = f"commit and merge {place.workspace.branch}"
        if place.origin.kind != "worktree":
            how = f" as `hutch show {name}` says" * place.workspace.sandbox
            save = f"commit and fetch {place.workspace.branch}{how}"
        raise HutchError(
            "wrong_state",
            f"the workspace of {name} holds work that would be lost: {'; '.join(shown)}",
            f"it is in {place.path}, and `hutch diff {name}` shows it; {save}, or {discard}",
        )


def _remove_worktree(place: Place) -> str | None:
    """Only git deletes here, and its refusal is final."""
    git, branch = place.source_git(), place.workspace.branch
    if not os.path.lexists(place.path) and not os.path.exists(git.directory):
        return None
    try:
        if os.path.lexists(place.path) or f"worktree {place.path}" in git.lines(
            "worktree", "list", "--porcelain"
        ):
            _unlock(place.path)
            # Unforced, it would also refuse clean submodules and what came with the workspace.
            git("worktree", "remove", "--force", place.path)
    except HutchError as refusal:
        raise _by_hand(place, refusal.message) from None
    try:
        if risks.unmerged(place):
            return f"kept the branch {branch}, which is not merged; `git branch -D {branch}` deletes it"
        if git("for-each-ref", f"refs/heads/{branch}"):
            git("branch", "--quiet", "-D", branch)
    except HutchError as refusal:
        return f"kept the branch {branch}: {refusal}"
    return None


def _by_hand(place: Place, why: str) -> HutchError:
    return HutchError(
        "wrong_state",
        f"cannot remove the workspace of {place.stored.record.name}: {why}",
        f"mend that, or move or delete {shlex.quote(place.path)} yourself; then remove the session again",
    )


def _unlock(path: str) -> None:
    """Some tools, Go among them, leave directories read-only, and a removal would stop halfway."""
    for parent, names, _ in os.walk(path):
        for name in names:
            with contextlib.suppress(OSError):
                mode = os.lstat(f"{parent}/{name}").st_mode
                if stat.S_ISDIR(mode) and ~mode & stat.S_IRWXU:
                    os.chmod(f"{parent}/{name}", mode | stat.S_IRWXU)
