"""run."""

import contextlib
import re
from collections.abc import Callable, Iterator

import click

from hutch.cli import candidates, options, output
from hutch.cli.attach import Tour, leave
from hutch.cli.prompts import finish_turn
from hutch.client import attach, calls, service, start
from hutch.client.session import Session
from hutch.model.errors import HutchError
from hutch.wire.methods import Ending, Start

_Finish = Callable[[start.Start], Session]
_KEEP_IT = "run it without --rm to keep its screen and journal"


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-n", "--name", help="The session's name (default: the directory's).")
@click.option("-d", "--detach", is_flag=True, help="Print the name and return, without attaching.")
@click.option(
    "-C", "cwd", metavar="DIR", shell_complete=candidates.directories, help="Run in this directory."
)
@click.option("-p", "--prompt", metavar="TEXT", help="The first prompt. `-` reads standard input.")
@click.option("--wait", is_flag=True, help="Print the reply to -p, or relay the output and exit status.")
@click.option("--rm", "remove", is_flag=True, help="Stop and remove the session afterwards.")
@click.option("--owned", is_flag=True, help="End the session when this command ends, however it dies.")
@click.option("--agent", metavar="CARD", help="Which agent this is (default: by the program's file name).")
@click.option(
    "--lane",
    type=click.Choice(["pty", "acp", "rpc", "cli"]),
    default="pty",
    help="How the agent is spoken to (default: pty, its own terminal interface).",
)
@click.option("--size", metavar="COLSxROWS", help="Default: this terminal's, else 120x40.")
@click.option("-e", "--env", multiple=True, metavar="KEY=VALUE", help="Set a variable. Repeatable.")
@click.option("--clean-env", is_flag=True, help="Pass on only PATH, HOME, the locale and a few more.")
@click.option("--meta", multiple=True, metavar="KEY=VALUE", help="Label the session. Repeatable.")
@click.option(
    "--on-request",
    type=click.Choice(["wait", "deny", "fail"]),
    default="wait",
    help="When the agent asks: wait for you (the default), refuse, or fail the turn.",
)
@click.option("--trust", is_flag=True, help="Answer yes to the agent's folder-trust dialog.")
@click.option("--record", is_flag=True, help="Keep the output, for `hutch log --cast`.")
@click.option("--worktree", is_flag=True, help="Run in a new git worktree, on a new branch.")
@click.option("--base", metavar="REF", help="The commit that the workspace starts from (default: HEAD).")
@click.option("--sandbox", is_flag=True, help="Run in a private clone, walled off from your other files.")
@click.option("--no-network", is_flag=True, help="Keep the sandbox offline.")
@click.option("--on", metavar="HOST", help="Run on this machine, through ssh or the settings' `hosts`.")
@click.option("--sync", is_flag=True, help="Send this git project to that machine, and run in the copy.")
@click.option("--port", metavar="N", help="It is a service on this port; 0 picks one, as {port} and $PORT.")
@click.option("--health", metavar="PATH", help="The service is ready once this path answers well.")
@click.option("--api-version", type=int, metavar="MAJOR", help="Require this version of the service's API.")
@click.option("--version-path", metavar="PATH", help="Where it gives that version (default: /version).")
@options.timeout
@options.json
@click.argument(
    "command", nargs=-1, required=True, metavar="PROGRAM [ARG]...", shell_complete=candidates.command
)
def run(
    name: str | None,
    detach: bool,
    cwd: str | None,
    prompt: str | None,
    wait: bool,
    remove: bool,
    owned: bool,
    agent: str | None,
    lane: str,
    size: str | None,
    env: tuple[str, ...],
    clean_env: bool,
    meta: tuple[str, ...],
    on_request: str,
    trust: bool,
    record: bool,
    worktree: bool,
    base: str | None,
    sandbox: bool,
    no_network: bool,
    on: str | None,
    sync: bool,
    port: str | None,
    health: str | None,
    api_version: int | None,
    version_path: str | None,
    timeout: float | None,
    as_json: bool,
    command: tuple[str, ...],
) -> int:
    """Start a program in a new session, and attach. Ctrl-\\ detaches.

    Options come before PROGRAM; all that follows it is the program's.

    \b
    Example:
      hutch run -n fix claude --model opus
      hutch run --rm --wait -p "summarise the README" claude
      hutch run --rm --wait --worktree make test
      hutch run -d --port 0 --health / python3 -m http.server {port}
    """
    has_result = detach or (wait and prompt is not None)
    for refused, message in (
        (port is None and health is not None, "--health needs --port"),
        (sync and base is not None, "--sync sends what is checked out, so it takes no --base"),
        (detach and wait, "-d and --wait cannot be combined"),
        (detach and remove, "--rm cannot be combined with -d: nothing would be there to remove it"),
        (detach and owned, "--owned cannot be combined with -d: the session would end at once"),
        (timeout is not None and not wait and port is None, "--timeout needs --wait or --port"),
        (
            port is not None and not re.fullmatch("[0-9]{1,5}", port),
            f"{port!r:.80} is not a port: use digits only",
        ),
        (lane != "pty" and wait and prompt is None, f"--wait needs -p on the {lane} lane"),
        (lane != "pty" and trust, f"the {lane} lane has no dialog for --trust to answer"),
        (as_json and not has_result, "--json needs -d, or --wait with -p"),
    ):
        if refused:
            raise options.refuse(message)
    spec = start.specify(
        command,
        name=name,
        cwd=cwd,
        prompt=None if prompt is None else options.prompt(prompt),
        agent=agent,
        lane=lane,
        size=attach.terminal_size() if size is None else options.size(size),
        env=options.pairs(env, "the variable"),
        clean_env=clean_env,
        meta=options.pairs(meta, "the label"),
        on_request=on_request,
        trust=trust,
        record=record,
        owned=owned,
        on=on,
    )
    spec.workspace = start.want_workspace(worktree, base, sandbox, not no_network)
    if sync:
        start.want_sync(spec, worktree)
    if port is None:
        service.specify(spec, None, health, api_version, version_path, None)
    else:  # the time-out is then for the start alone
        spec.service, timeout = (
            service.specify(spec, int(port), health, api_version, version_path, timeout),
            None,
        )
    with contextlib.ExitStack() as afterwards:
        if sync:
            if not (has_result or wait):
                _check_terminal()
            _send_project(spec, afterwards, quiet=as_json)

        def finish(starting: start.Start) -> Session:
            session = starting.finish()
            if owned:
                afterwards.enter_context(_owning(session, remove))
            return session

        if not has_result:
            session, ending = (
                _relay(spec, finish, timeout) if wait else _attach(spec, finish, size is not None)
            )
            if spec.service:
                service.check_started(session)
            if remove and not owned and ending.reason == "exited":
                _remove(session)
            afterwards.close()
            return leave(session, ending)
        with start.starting(spec) as starting:
            session = finish(starting)
        _warn(starting)
        if spec.service:
            _await_service(session, quiet=as_json)
        if wait:
            _reply(session, timeout, as_json, remove and not owned)
        elif as_json:
            output.as_json(session.record())
        else:
            print(session.name)
    return 0


@contextlib.contextmanager
def _owning(session: Session, remove: bool) -> Iterator[None]:
    """The keeper would end it anyway. Ended here, it is gone by the time that this command returns."""
    hint = f"{session.name} was started with --owned, so it has ended too"
    try:
        with session:
            yield
    except KeyboardInterrupt:
        raise HutchError("interrupted", "interrupted", hint) from None
    except HutchError as error:
        if error.code == "timeout":
            error.hint = hint
        elif error.code == "unreachable":
            error.hint = f"{session.name} was started with --owned, so it ends once that machine notices"
        elif error.code == "turn_failed" and remove:
            error.hint = _KEEP_IT
        raise
    finally:
        if remove:
            with contextlib.suppress(HutchError):  # removed already, or `stop` has said what is left
                _forget(session)


def _await_service(session: Session, quiet: bool) -> None:
    try:
        url = service.await_ready(session, lambda reason: output.note(f"still starting: {reason}"))
    except KeyboardInterrupt:
        hint = f"{session.name} goes on starting; `hutch stop {session.name}` ends it"
        raise HutchError("interrupted", "interrupted", hint) from None
    if quiet:
        return
    if session._host:
        from urllib.parse import urlsplit

        url += f" on {session._host.name}; `hutch forward {session.name} {urlsplit(url).port}` brings it here"
    output.note(f"{session.name} is ready at {url}")


def _warn(starting: start.Start) -> None:
    for warning in starting.warnings:
        output.note(warning)


def _send_project(spec: Start, stack: contextlib.ExitStack, quiet: bool) -> None:
    from hutch.cli.progress import progress_bar
    from hutch.client.remote import sync

    with contextlib.nullcontext() if quiet else progress_bar("sending the project") as progress:
        warnings = stack.enter_context(sync.sent(spec, progress))
    for warning in warnings:
        output.note(warning)


def _check_terminal() -> None:
    if not attach.has_terminal():
        raise HutchError("usage", "there is no terminal to attach", "add -d or --wait")


def _attach(spec: Start, finish: _Finish, keep_size: bool) -> tuple[Session, Ending]:
    _check_terminal()
    tour = Tour(calls.keys())
    if spec.lane != "pty":
        with start.starting(spec) as starting:
            session = finish(starting)
        _warn(starting)
        return _after(tour, session, tour.join(session))
    if spec.on is not None:
        from hutch.client.remote import calling, hosts

        calling.reach(hosts.find(spec.on))
    started = None
    try:
        with attach.raw_terminal() as terminal, contextlib.ExitStack() as stack:
            if spec.size == attach.terminal_size():
                spec.cursor_row = terminal.profile.cursor_row or 0
            with start.starting(spec) as starting:
                attached = stack.enter_context(
                    attach.attaching(starting.session, terminal, tour.keys, keep_size=keep_size)
                )
                session = started = finish(starting)
            attached.may_jump = lambda: tour.choose_next(session)
            ending = attached.run()
    except HutchError as error:
        if started is None:
            raise
        ending = tour.rejoin(started, error)
    _warn(starting)  # the program's screen would have covered it
    return _after(tour, session, ending)


def _after(tour: Tour, started: Session, ending: Ending) -> tuple[Session, Ending]:
    """`--rm` is about the session that was started, so the end of another is reported here."""
    last, ending = tour.go_on(started, ending)
    if last != started:
        raise click.exceptions.Exit(leave(last, ending))
    return started, ending


def _relay(spec: Start, finish: _Finish, timeout: float | None) -> tuple[Session, Ending]:
    with contextlib.ExitStack() as stack:
        with start.starting(spec) as starting:
            relay = stack.enter_context(attach.relaying(starting.session))
            session = finish(starting)
        _warn(starting)
        return session, relay.run(timeout)


def _reply(session: Session, timeout: float | None, as_json: bool, remove: bool) -> None:
    try:
        finish_turn(session, session.turn(1), timeout, as_json)
    except HutchError as error:
        if remove and error.code == "turn_failed":  # a time-out touches no session
            _remove(session)
            error.hint = _KEEP_IT
        raise
    if remove:
        _remove(session)


def _remove(session: Session) -> None:
    session.stop()
    _forget(session)


def _forget(session: Session) -> None:
    """The exit status stays the program's, whatever its workspace holds."""
    try:
        session.remove()
    except HutchError as error:
        if error.code != "wrong_state" or not session.record().workspace:
            raise
        output.note(f"kept {session.name}: {error.message}; {error.hint}")
