"""What a terminal is given on joining, and what is taken back on each way out."""

import os
import signal

import pytest

from hutch.terminal.modes import BLIND_RESET, Modes
from tests.outer import DETACH
from tests.support import eventually
from tests.terminal.support import fed

EVERYTHING = b"\x1b[?1;1002;1004;1006;2004h\x1b[?1049h\x1b[>1u\x1b[>5u\x1b[>4;2m\x1b[?25l\x1b[5 q"
SHIFT_ENTER = b"\x1b[13;2u"


def test_modes_set_while_detached_reach_the_terminal(puppet, attach):
    puppet.say(EVERYTHING + b"ready")
    outer = attach(puppet)
    eventually(lambda: outer.modes() == fed(EVERYTHING).modes())
    outer.detach()
    assert outer.modes() == Modes()


def test_shift_enter_is_the_same_on_each_attach(puppet, attach):
    puppet.say(b"\x1b[>1uready")
    for visit in (1, 2):
        outer = attach(puppet)
        outer.expect("ready")
        assert outer.modes().kitty[0] == (0, 1)
        outer.type(SHIFT_ENTER)
        puppet.input_until(SHIFT_ENTER * visit)
        outer.detach()
    assert puppet.input == SHIFT_ENTER * 2


@pytest.mark.parametrize("key", [DETACH, b"\x1b[92;5u", b"\x1b[27;5;92~"])
def test_the_detach_key_works_in_each_encoding_but_not_in_a_paste(puppet, attach, key):
    puppet.say(b"\x1b[>4;2m\x1b[>1u\x1b[?2004h")
    outer, paste = attach(puppet), b"\x1b[200~a" + key + b"b\x1b[201~"
    outer.type(paste)
    puppet.input_until(paste)
    outer.detach(key)
    attach(puppet).type("!")
    assert puppet.input_until(b"!") == paste + b"!"


@pytest.mark.parametrize(
    ("way", "status", "notice"),
    [
        ("detach", 0, b"detached"),
        ("exit", 7, None),
        ("kill the program", 137, b"SIGKILL"),
        ("stop", 129, b"was stopped"),
        ("kill the keeper", 1, b"its keeper died"),
        ("terminate the keeper", 1, b"was terminated"),
        ("terminate the client", 143, None),
    ],
)
def test_each_way_out_restores_the_terminal_before_any_notice(
    cli, puppet, keeper, terminal, way, status, notice
):
    outer = terminal()
    before = outer.termios()
    outer.hutch("attach", puppet.name)
    puppet.say(EVERYTHING + b"ready")
    outer.expect("ready")
    assert outer.termios() != before
    {
        "detach": lambda: outer.type(DETACH),
        "exit": lambda: puppet.order("os._exit(7)"),
        "kill the program": lambda: puppet.order("os.kill(os.getpid(), 9)"),
        "stop": lambda: cli("stop", puppet.name),
        "kill the keeper": lambda: os.kill(keeper, signal.SIGKILL),
        "terminate the keeper": lambda: os.kill(keeper, signal.SIGTERM),
        "terminate the client": outer.process.terminate,
    }[way]()
    assert outer.wait() == status
    assert (outer.termios(), outer.modes(), outer.cursor()[0]) == (before, Modes(), 0)
    assert outer.lines()[:2] == ["mine", "$ hutch"]
    assert (BLIND_RESET in outer.received) == (way == "kill the keeper")
    if notice:
        assert fed(outer.received[: outer.received.index(notice)]).modes() == Modes()


def test_detaching_from_the_normal_screen_restores_no_cursor(puppet, attach):
    puppet.say(b"\x1b[?1049h\x1b[?1049lone\r\ntwo")
    outer = attach(puppet)
    outer.detach()
    assert b"1049" not in outer.received
    assert outer.lines()[:4] == ["mine", "$ hutch", "one", "two"]
    assert outer.lines()[4].startswith("hutch: detached")


def test_history_under_the_alternate_screen_comes_once_below_the_users_own(puppet, attach):
    puppet.count(500)
    puppet.say(b"\x1b[?1049heditor")
    outer = attach(puppet)
    outer.expect("editor")
    puppet.say(b"\x1b[?1049lback")
    outer.expect("back")
    assert outer.lines() == ["mine", "$ hutch", *map(str, range(1, 501)), "back"]


def test_ten_thousand_full_lines_of_history_come_with_an_attach(puppet, attach):
    puppet.count(10_024, width=80)
    puppet.say(b"end")
    outer = attach(puppet)
    outer.expect("end")
    assert outer.lines() == ["mine", "$ hutch", *(f"{n:080}" for n in range(1, 10_025)), "end"]


def test_closing_the_terminal_leaves_the_session_alive(puppet, attach):
    outer = attach(puppet)
    outer.hang_up()
    assert outer.wait() == 129
    attach(puppet, size=(70, 20)).type("still here")
    puppet.input_until(b"still here")
    eventually(lambda: puppet.sizes == ["70x20"])


def test_a_frozen_keeper_does_not_trap_the_terminal(puppet, keeper, attach, terminal):
    puppet.say(EVERYTHING + b"ready")
    inside, joining = attach(puppet), terminal()
    inside.expect("ready")
    before = joining.termios()
    os.kill(keeper, signal.SIGSTOP)
    try:
        inside.detach()
        assert (inside.termios(), inside.modes()) == (before, Modes())
        joining.hutch("attach", puppet.name)
        assert (joining.wait(), joining.termios()) == (4, before)
    finally:
        os.kill(keeper, signal.SIGCONT)
    attach(puppet).expect("ready")
