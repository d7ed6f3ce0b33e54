"""A program in raw mode that runs the lines of Python it is sent, and writes down its input and resizes."""

import os
from pathlib import Path

import hutch
from tests.support import eventually, python

_PROGRAM = r"""
import os, signal, sys, threading, time, tty
os.chdir(sys.argv[1])
tty.setraw(0, 0)
listening = threading.Event()
if sys.argv[2] == "True":
    listening.set()

def note(name, data):
    with open(name, "ab") as file:
        file.write(data)

def out(data):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()

def listen():
    while listening.wait() and (data := os.read(0, 1 << 16)):
        note("input", data)

def obey():
    for line in open("orders", "r+b", buffering=0):
        exec(line, globals())
        note("done", b".")

signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
for job in (listen, obey):
    threading.Thread(target=job, daemon=True).start()
while signal.sigwait([signal.SIGWINCH]):
    note("sizes", b"%dx%d " % os.get_terminal_size())
"""


class Puppet:
    def __init__(self, directory: Path, listens: bool) -> None:
        directory.mkdir()
        self.name, self._directory, self._orders = directory.name, directory, 0
        self.command = [*python(_PROGRAM), directory, listens]
        os.mkfifo(directory / "orders")
        for name in ("input", "sizes", "done"):
            (directory / name).touch()

    def file(self, name):
        return self._directory / name

    def order(self, code):
        """Without waiting for it to be carried out."""
        with open(self.file("orders"), "w") as orders:
            orders.write(code + "\n")
        self._orders += 1

    def finish(self):
        eventually(lambda: self.file("done").stat().st_size == self._orders, "the program")

    def do(self, code):
        self.order(code)
        self.finish()

    def say(self, data):
        """Write `data`, and wait until the keeper has read it."""
        mark = f"said {self._orders}"
        self.do(f"out({data!r} + b'\\x1b]2;{mark}\\x07')")
        eventually(lambda: self.screen().title == mark, "the keeper")

    def count(self, last, width=0):
        """Start printing the numbers from 1, one a line."""
        self.order(f"out(b''.join(b'%0{width}d\\r\\n' % n for n in range(1, {last} + 1)))")

    def screen(self):
        return hutch.get(self.name).screen()

    @property
    def input(self):
        return self.file("input").read_bytes()

    def input_until(self, end):
        eventually(lambda: self.input.endswith(end), f"{end!r} to be read")
        return self.input

    @property
    def sizes(self):
        return self.file("sizes").read_text().split()
