"""resume."""

import contextlib
import threading

import click

from hutch.cli import candidates, options, output, targets
from hutch.client.listing import Condition
from hutch.client.session import Session
from hutch.model.errors import HutchError
from hutch.model.records import STATES

AT_ONCE = 3  # an agent takes seconds of CPU, and hundreds of MB, to reach its prompt
_START_WAIT = 30.0


@click.command()
@click.argument("sessions", nargs=-1, metavar="SESSION...", shell_complete=candidates.ended_sessions)
@click.option("--all", "everything", is_flag=True, help="Every lost session that has a conversation.")
@options.where
@options.json
def resume(sessions: tuple[str, ...], everything: bool, where: list[Condition], as_json: bool) -> int:
    """Bring an ended agent's conversation back, under the same name and with the same arguments.

    The environment is this command's. No prompt is given again, and a plain command is never run again.
    A frozen keeper is woken instead, and one that does not answer is replaced.

    \b
    Example:
      hutch resume --all
    """
    chosen = targets.choose(sessions, [*where, ("state", "lost")] if everything else where, everything)
    if not sessions:
        chosen = [session for session in chosen if _can_resume(session)]
    slots = threading.Semaphore(AT_ONCE)

    def act(session: Session) -> object:
        with slots:
            try:
                warnings = session._resume()
            except HutchError as error:
                # Only the keeper finds out that an agent has named a conversation and saved none.
                if sessions or error.code != "wrong_state" or session._standing().last_turn:
                    raise
                output.note(f"skipped: {session.name}, which was never prompted: {error.message}")
                return None
            for warning in warnings:
                output.note(warning)
            if len(chosen) > AT_ONCE:
                with contextlib.suppress(HutchError):
                    session.wait(*(state for state in STATES if state != "starting"), timeout=_START_WAIT)
        if not as_json:
            print(session.name, flush=True)
        return session.record()

    return targets.apply(act, chosen, sessions, where, as_json)


def _can_resume(session: Session) -> bool:
    try:
        session._check_resumable()
    except HutchError as error:
        output.note(f"skipped: {error.message}")
        return False
    return True
