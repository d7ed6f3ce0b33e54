"""An owned session ends with its owner's process, and with nothing less."""

import contextlib
import signal
import subprocess
import threading

import pytest

import hutch
from tests.core.support import SLEEP, gone, sh
from tests.outer import DETACH, Outer
from tests.support import PATIENCE, alive, python

START = """
import hutch, os, signal, sys
session = hutch.run(["sleep", "600"], name="it", owned=True)
"""


@contextlib.contextmanager
def owner(code):
    """A program that starts `it`, runs the code, says so and waits."""
    script = f"{START}{code}\nprint(flush=True)\nsys.stdin.read()"
    with subprocess.Popen(python(script), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"\n"
        yield process


def assert_lives(session):
    """The keeper has had its turn since whatever came before, and a stop would have hung the program up."""
    session.keys(text="alive")
    assert session.wait(match="alive", timeout=PATIENCE).state == "running"
    assert alive(session.record().pid)


def assert_ends(session):
    record = session.wait("exited", timeout=PATIENCE)
    gone(record.pid, record.keeper_pid)


def test_it_ends_when_its_owner_is_killed_whatever_a_forked_child_holds(cli):
    with owner("if not os.fork():\n    sys.stdin.read()\n    os._exit(0)") as process:
        assert_lives(session := hutch.get("it"))
        process.kill()
        assert_ends(session)  # while the owner is a zombie, and its child lives


def test_handled_signals_and_exceptions_closed_descriptors_and_a_childs_block_leave_it(cli):
    code = """
signal.signal(signal.SIGTERM, lambda *_: None)
os.kill(os.getpid(), signal.SIGTERM)
try:
    os.kill(os.getpid(), signal.SIGINT)
    signal.pause()
except KeyboardInterrupt:
    pass
os.closerange(3, 1000)
if not os.fork():
    with session:
        pass
    os._exit(0)
os.wait()
"""
    with owner(code):
        assert_lives(session := hutch.get("it"))
    assert_ends(session)


def test_it_outlives_the_thread_that_started_it(cli):
    thread = threading.Thread(target=lambda: hutch.run(SLEEP, name="it", owned=True))
    thread.start()
    thread.join()
    gone(thread.native_id)
    assert_lives(hutch.get("it"))


def test_with_stops_only_what_the_handle_owns(cli):
    with hutch.run(SLEEP) as free:
        pass
    with pytest.raises(KeyError), hutch.run(SLEEP, owned=True) as owned:
        with hutch.get(owned.id):
            pass
        assert_lives(owned)
        raise KeyError
    assert (free.record().state, owned.record().state) == ("running", "exited")
    with hutch.run(SLEEP, owned=True) as removed:
        removed.remove(force=True)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_it_ends_with_the_run_command(cli, number):
    command = cli.spawn("run", "--owned", "--wait", "-n", "it", *sh("echo ready; read line"))
    assert command.stdout.readline() == "ready\n"
    command.send_signal(number)
    assert_ends(hutch.get("it"))
    assert number == signal.SIGKILL or (command.wait(PATIENCE), "--owned" in command.stderr.read()) == (
        130,
        True,
    )


def test_a_time_out_and_a_detach_end_it_and_say_so(cli):
    assert "--owned" in cli("run", "--owned", "--rm", "--wait", "--timeout", 0, *SLEEP, status=124).stderr
    assert hutch.sessions() == []
    with Outer() as outer:
        outer.hutch("run", "--owned", "-n", "it", *sh("echo ready; read line")).expect("ready")
        outer.detach(DETACH)
        assert "which ended it" in outer.text()
    assert hutch.get("it").record().state == "exited"
    cli("run", "--owned", "-d", *SLEEP, status=2)
