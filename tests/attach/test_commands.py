"""`run` attached, and how `attach` finds its session."""

import pytest

from hutch.terminal.modes import Modes
from hutch.terminal.profile import Profile
from tests.support import HUTCH, eventually, python


@pytest.mark.parametrize("flags", [(), ("--size", "80x24")])
def test_a_short_program_prints_under_the_prompt(terminal, flags):
    outer = terminal()
    before = outer.termios()
    assert outer.hutch("run", *flags, "sh", "-c", "echo one; printf two; exit 3").wait() == 3
    assert (outer.text(), outer.cursor()) == ("mine\n$ hutch\none\ntwo", (0, 4))
    assert (outer.termios(), outer.modes()) == (before, Modes())


@pytest.mark.parametrize("rows", [3, 24])
def test_a_partial_line_is_kept(terminal, rows):
    outer = terminal((80, rows))
    outer.show("building... ")
    assert outer.hutch("run", "echo", "ok").wait() == 0
    assert outer.lines() == ["mine", "$ hutch", "building...", "ok"]


def test_a_signal_is_reported_as_a_shell_would(terminal):
    outer = terminal()
    assert outer.hutch("run", "sh", "-c", "kill -TERM $$").wait() == 143
    assert "SIGTERM" in outer.text()


@pytest.mark.parametrize(("program", "status"), [("./missing", 127), ("./broken", 1)])
def test_a_failed_start_leaves_the_terminal_as_it_was(cli, scratch, terminal, program, status):
    (scratch / "work/broken").write_bytes(b"\x7fELF")
    (scratch / "work/broken").chmod(0o755)
    outer = terminal()
    before = outer.termios()
    assert outer.hutch("run", program).wait() == status
    assert (outer.termios(), outer.modes(), outer.cursor()[0]) == (before, Modes(), 0)
    assert outer.text().startswith("mine\n$ hutch\nhutch: ")
    assert cli("ls", "--json").stdout.strip() == "[]"


def test_what_was_typed_ahead_reaches_the_program(terminal):
    outer = terminal()
    outer.type("one\rtw")
    outer.expect("tw")
    outer.hutch("run", "sh", "-c", 'read a; echo "first $a"; read b; echo "then $b"').expect("first one")
    outer.type("o\r")
    assert outer.wait() == 0
    assert "then two" in outer.text()


def test_a_terminal_that_answers_nothing_works_and_loses_no_esc(terminal):
    outer = terminal(answers=False)
    outer.type("\x1b")
    outer.expect("^[")
    assert (
        outer.hutch("run", *python("import os, tty; tty.setcbreak(0, 0); print(os.read(0, 9))")).wait() == 0
    )
    assert "b'\\x1b'" in outer.text()
    assert outer.lines()[:2] == ["mine", "$ hutch"]


def test_a_given_size_is_kept_until_the_terminal_is_resized(terminal):
    outer = terminal().hutch("run", "--size", "50x10", "sh", "-c", "while stty size; do read _; done")
    outer.expect("10 50")
    outer.type("\r")
    outer.expect("10 50\n\n10 50")
    outer.resize((70, 20))
    eventually(lambda: not outer.modes().alt_screen)
    outer.type("\r")
    outer.expect("20 70")


def test_with_a_given_size_all_output_stays_and_the_terminal_is_imitated(terminal):
    code = r"""
import os, tty
tty.setcbreak(0)
print(*range(50), "\x1b]11;?\x07", sep="\n", end="")
print(os.read(0, 99)[5:-1].decode())
"""
    outer = terminal(profile=Profile(background="#fafafa"))
    assert outer.hutch("run", "--size", "50x10", *python(code)).wait() == 0
    assert outer.lines() == ["mine", "$ hutch", *map(str, range(50)), "rgb:fafa/fafa/fafa"]


def test_rm_removes_a_session_that_ended_but_not_one_that_was_left(cli, terminal):
    assert terminal().hutch("run", "--rm", "-n", "gone", "sh", "-c", "exit 5").wait() == 5
    cli("show", "gone", status=3)
    outer = terminal().hutch("run", "--rm", "-n", "left", "sh", "-c", "echo ready; cat")
    outer.expect("ready")
    outer.detach()
    assert cli.json("show", "left")["state"] == "running"


def test_attach_without_a_name(cli, scratch, terminal):
    def start(name, directory):
        cli.start("-n", name, "-C", directory, "sh", "-c", f"echo inside {name}; cat")

    assert terminal().hutch("attach").wait() == 3
    start("far", scratch)
    terminal().hutch("attach").expect("inside far")
    start("near", ".")
    terminal().hutch("attach").expect("inside near")

    start("nearer", ".")
    picker = terminal().hutch("attach")
    picker.expect("Attach to:")
    assert "far" not in picker.text()
    number, name = picker.lines()[4].split()[:2]
    picker.type(f"{number}\r")
    eventually(lambda: f"inside {name}" in picker.lines())

    picker = terminal().hutch("attach")
    picker.type("9\r")
    assert picker.wait() == 3


def test_an_ended_session_is_refused_with_a_way_to_see_it(cli, terminal):
    assert terminal().hutch("run", "-n", "over", "true").wait() == 0
    outer = terminal()
    before = outer.termios()
    assert (outer.hutch("attach", "over").wait(), outer.termios()) == (4, before)
    assert "hutch screen over" in outer.text()


def test_a_session_cannot_be_attached_to_itself(terminal):
    outer = terminal()
    assert outer.hutch("run", "-n", "me", HUTCH, "attach", "me").wait() == 4
    assert "this terminal is inside me" in outer.text()


@pytest.mark.parametrize("words", [("attach",), ("run", "true")])
def test_without_a_terminal_it_is_wrong_usage(cli, words):
    assert "terminal" in cli(*words, status=2).stderr
