"""Nothing lands inside a paste, and nothing urgent waits behind one."""

import random

import pytest

from hutch.terminal.keyboard import PASTE_END, PASTE_START
from tests.support import eventually


def test_a_large_paste_arrives_exactly(puppet, attach):
    paste = PASTE_START + random.Random(0).randbytes(5_000_000).replace(b"\x1b", b"\r") + PASTE_END
    attach(puppet).type(paste)
    assert puppet.input_until(PASTE_END) == paste


def test_a_reply_waits_for_the_end_of_a_paste(puppet, attach):
    outer = attach(puppet)
    outer.type(PASTE_START + b"one")
    puppet.input_until(b"one")
    puppet.say(b"\x1b[5n")
    outer.type(b"two" + PASTE_END)
    eventually(lambda: b"two" in puppet.input and b"\x1b[0n" in puppet.input)
    before = puppet.input.partition(b"\x1b[0n")[0]
    assert before.endswith(PASTE_END)


def test_a_paste_that_stalls_lets_a_reply_by_and_goes_on_as_a_paste(puppet, attach):
    outer = attach(puppet)
    outer.type(PASTE_START + b"one\r")
    puppet.input_until(b"one\r")
    puppet.say(b"\x1b[5n")
    first = PASTE_START + b"one\r" + PASTE_END + b"\x1b[0n"
    assert puppet.input_until(b"\x1b[0n") == first
    outer.type(b"two\r" + PASTE_END)
    assert puppet.input_until(PASTE_END) == first + PASTE_START + b"two\r" + PASTE_END


@pytest.mark.parametrize("way", ["terminate", "kill"])
def test_leaving_closes_an_open_paste(puppet, attach, way):
    outer = attach(puppet)
    outer.type(PASTE_START + b"half")
    puppet.input_until(b"half")
    getattr(outer.process, way)()
    outer.wait()
    assert puppet.input_until(PASTE_END) == PASTE_START + b"half" + PASTE_END


@pytest.mark.parametrize("keys", [b"\x03", b"\x03\x03", b"\x1b[99;5u"])
def test_ctrl_c_does_not_wait_behind_a_paste_and_neither_does_detach(start, attach, keys):
    puppet = start(listens=False)
    outer = attach(puppet)
    outer.type(PASTE_START + b"x" * 1_000_000 + PASTE_END + keys)
    outer.detach()
    puppet.do("listening.set()")
    got = puppet.input_until(PASTE_END + keys)
    assert len(got) < 200_000
    assert got.replace(b"x", b"") == PASTE_START + PASTE_END + keys


def test_ctrl_c_signals_a_program_that_reads_nothing(start, attach):
    puppet = start(listens=False)
    puppet.do("import termios; a = termios.tcgetattr(0); a[3] |= termios.ISIG; termios.tcsetattr(0, 0, a)")
    outer = attach(puppet)
    outer.type(PASTE_START + b"x" * 1_000_000 + PASTE_END + b"\x03")
    assert outer.wait() == 130
