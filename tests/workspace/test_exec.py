"""`exec` is a faithful relay, and leaves no command running that it has given up on."""

import os
import signal
import subprocess

import pytest

import hutch
from hutch.model import limits
from tests.core.support import SLEEP, gone, pid_in, raises, sh
from tests.support import PATIENCE, alive

STUBBORN = "sleep 600 & echo $! >child; wait"  # a shell's background child ignores SIGINT


def test_it_has_the_sessions_directory_and_variables_also_after_a_reload(cli, scratch, monkeypatch):
    session = hutch.run(SLEEP, name="it", env={"WHOSE": "session"})
    monkeypatch.chdir("/")
    monkeypatch.setenv("WHOSE", "caller")
    script = sh('echo "$WHOSE $HUTCH_SESSION $(pwd)"; echo complaint >&2; exit 7')
    assert session.reload()
    done = cli("exec", "it", "--", *script, status=7)
    assert (done.stdout, done.stderr) == (f"session {session.id} {scratch}/work\n", "complaint\n")
    session.stop()
    assert session.exec(script).stdout.decode() == f"caller {session.id} {scratch}/work\n"


def test_statuses_and_refusals(cli, monkeypatch):
    session = hutch.run(SLEEP, name="it")
    assert session.exec(sh("kill -TERM $$")).status == 143
    assert session.exec(["true"], input=bytes(1 << 20)).status == 0
    cli("exec", "it", "no-such-program", status=127)
    cli("exec", "it", "--timeout", "1", "true", status=2)
    monkeypatch.setattr(limits, "EXEC_BYTES", 1 << 20)
    for command, options in ((["yes"], {}), ("true", {}), (["cat"], {"input": "text"})):
        with raises("usage"):
            session.exec(command, **options)


def test_bytes_pass_unchanged_and_at_once(cli):
    data = os.urandom(3 << 20)
    assert hutch.run(SLEEP, name="it").exec(["cat"], input=data).stdout == data
    relay = cli.spawn("exec", "it", "cat", stdin=subprocess.PIPE)
    for piece in (b"\0\xff\r", b"no newline"):
        os.write(relay.stdin.fileno(), piece)
        assert os.read(relay.stdout.fileno(), 100) == piece
    relay.stdin.close()
    assert relay.wait(PATIENCE) == 0


def test_it_returns_though_children_hold_the_pipes_and_stop_ends_them(cli):
    session = hutch.run(SLEEP)
    done = session.exec(sh("yes >&2 & sleep 600 & echo $!"), timeout=PATIENCE)
    child = int(done.stdout)
    assert alive(child)
    session.stop()
    gone(child)


def test_a_time_out_ends_the_command(cli):
    session = hutch.run(SLEEP)
    with raises("timeout"):
        session.exec(sh(f"exec >&- 2>&-; {STUBBORN}"), timeout=1)
    gone(pid_in("child"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command(cli, number):
    hutch.run(SLEEP, name="it")
    relay = cli.spawn("exec", "it", *sh(STUBBORN), preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    child = pid_in("child")
    relay.send_signal(number)
    assert relay.wait(PATIENCE) == 128 + number
    gone(child)
