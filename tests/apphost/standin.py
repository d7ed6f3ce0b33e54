"""Stands in for `tuiui --apphost` 0.2.14, on real PTYs. It shares no code with hutch.apphost.

It is as unhelpful as the original: one client at a time, silence for a line that it cannot read, no last
frame, blocking writes, nothing on disk. Unlike the original it starts its ids at random, and prints each
line that it drops. It has no images, and `Scroll` does nothing.
"""

import argparse
import contextlib
import json
import os
import queue
import random
import re
import signal
import socket
import subprocess
import termios
import threading
import time
from base64 import b64decode

from hutch.terminal.capture import capture
from hutch.terminal.emulator import Emulator

INK, PAPER = (200, 208, 220), (17, 20, 29)
PALETTE = bytes.fromhex(
    "000000 cd3131 0dbc79 e5e510 2472c8 bc3fbc 11a8cd e5e5e5 "
    "666666 f14c4c 23d18b f5f543 3b8eea d670d6 29b8db ffffff"
)
MOUSE = {"report_click": 1000, "report_drag": 1002, "report_motion": 1003, "sgr": 1006, "utf8": 1005}
RING_OR_COPY = re.compile(rb"\x1b\]52;\w*;([^\a]*)\a|\a")


def whole(low, high):
    return lambda value: type(value) is int and low <= value < high


def list_of(fits):
    return lambda value: type(value) is list and all(map(fits, value))


def text(value):
    return type(value) is str


U64, I32, BYTES = whole(0, 2**64), whole(-(2**31), 2**31), list_of(whole(0, 256))
REQUESTS = {
    "Spawn": {
        "req_id": U64,
        "cmd": text,
        "args": list_of(text),
        "cwd": lambda value: value is None or text(value),
        "cols": I32,
        "rows": I32,
    },
    "Input": {"app": U64, "bytes": BYTES},
    "Resize": {"app": U64, "cols": I32, "rows": I32},
    "Scroll": {"app": U64, "lines": I32},
    "SetMeta": {"app": U64, "meta": BYTES},
    "Kill": {"app": U64},
}


def decode(line):
    """(variant, fields), or None for what serde would refuse."""
    try:
        value = json.loads(line)
    except ValueError:
        return None
    for bare in ("ListApps", "Shutdown"):
        if value in (bare, {bare: None}):
            return bare, {}
    if type(value) is dict and len(value) == 1:
        [(variant, fields)] = value.items()
        shape = REQUESTS.get(variant)
        if shape and type(fields) is dict and all(fits(fields.get(name)) for name, fits in shape.items()):
            return variant, fields
    return None


def colour(value, default):
    if value is None:
        rgb = default
    elif isinstance(value, str):
        rgb = bytes.fromhex(value[1:])
    elif value < 16:
        rgb = PALETTE[3 * value : 3 * value + 3]
    elif value < 232:
        rgb = [level and 55 + 40 * level for level in ((value - 16) // step % 6 for step in (36, 6, 1))]
    else:
        rgb = [8 + 10 * (value - 232)] * 3
    return dict(zip("rgba", [*rgb, 255], strict=True))


class App:
    def __init__(self, cmd, args, cwd, size):
        self.cmd, self.args, self.born = cmd, args, time.monotonic()
        self.lock, self.screen = threading.Lock(), Emulator(*size)
        self.bells, self.clip, self.shown = 0, None, None
        self.master, slave = os.openpty()
        self.resize(size)
        try:
            self.child = subprocess.Popen(
                [cmd, *args],
                cwd=cwd or os.environ["HOME"],
                env=os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"},
                preexec_fn=lambda: os.login_tty(slave),
            )
        except OSError:
            os.close(self.master)
            raise
        finally:
            os.close(slave)
        threading.Thread(target=self.pump, daemon=True).start()

    def pump(self):
        with contextlib.suppress(OSError):
            while data := os.read(self.master, 65536):
                with self.lock:
                    self.screen.feed(data)
                    self.dirty = True
                    for found in RING_OR_COPY.finditer(data):
                        if found[1] is None:
                            self.bells += 1
                        else:
                            self.clip = b64decode(found[1]).decode()
                    replies = self.screen.take_replies()
                self.write(replies)

    def write(self, data):
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(self.master, data) :]

    def resize(self, size):
        with self.lock:
            self.screen.resize(*size)
            self.size, self.dirty = self.screen.size, True
            termios.tcsetwinsize(self.master, self.size[::-1])

    def kill(self):
        self.child.send_signal(signal.SIGHUP)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(0.2)
        self.child.kill()
        self.child.wait()

    def frame(self):
        """None unless something has changed."""
        with self.lock:
            if self.shown and not self.dirty:
                return None
            rows = capture(self.screen, cells=True).cells
            mouse = {name: self.screen.mode(number) for name, number in MOUSE.items()}
            mouse |= {"alternate_scroll": self.screen.mode(1007), "alt_screen": self.screen.alt_screen}
            bells, clip, self.bells, self.clip, self.dirty = self.bells, self.clip, 0, None, False
        if self.shown == (rows, mouse) and not bells and clip is None:
            return None
        self.shown = rows, mouse
        cells = [
            {
                "ch": cell.text[:1] or " ",
                "fg": colour(cell.fg, INK),
                "bg": colour(cell.bg, PAPER),
                "attrs": {name: getattr(cell, name) for name in ("bold", "italic", "underline", "inverse")},
            }
            for row in rows
            for cell in row
        ]
        grid = {"w": len(rows[0]), "h": len(rows), "cells": cells}
        news = {"mouse": mouse, "bells": bells, "clip": clip}
        return {"grid": grid, "placements": [], "images": [], "alive": True, **news}


class Server:
    def __init__(self, path, first_id, pids):
        self.path, self.next_id, self.pids = path, first_id, pids
        self.apps, self.meta = {}, {}

    def send(self, variant, **fields):
        line = json.dumps({variant: fields}, separators=(",", ":"), ensure_ascii=False)
        with contextlib.suppress(OSError):
            self.client.sendall(line.encode() + b"\n")

    def serve(self, client):
        self.client, requests = client, queue.SimpleQueue()
        threading.Thread(target=read, args=(client, requests), daemon=True).start()
        self.send("Roster", apps=[{"app": n, "meta": self.meta.get(n, [])} for n in self.ids()], proto=2)
        for app in self.apps.values():
            app.shown = None
        while True:
            while not requests.empty():
                if (request := requests.get()) is None:
                    return
                self.handle(*request)
            for number in self.ids():
                if self.apps[number].child.poll() is not None:
                    del self.apps[number]
                    self.meta.pop(number, None)
                    self.send("Gone", app=number)
                elif frame := self.apps[number].frame():
                    self.send("Frame", app=number, **frame)
            time.sleep(0.016)

    def ids(self):
        return random.sample(list(self.apps), len(self.apps))

    def handle(self, variant, fields):
        app = self.apps.get(fields.get("app"))
        size = max(fields.get("cols", 1), 1), max(fields.get("rows", 1), 1)
        match variant:
            case "Spawn":
                try:
                    app = self.apps[self.next_id] = App(
                        fields["cmd"], fields["args"], fields.get("cwd"), size
                    )
                except OSError as error:
                    self.send("SpawnFailed", req_id=fields["req_id"], error=str(error))
                else:
                    self.send("Spawned", req_id=fields["req_id"], app=self.next_id, pid=self.pid(app))
                    self.next_id += 1
            case "Input" if app:
                app.write(bytes(fields["bytes"]))
            case "Resize" if app:
                app.resize(size)
            case "Kill" if app:
                app.kill()
            case "SetMeta":
                self.meta[fields["app"]] = fields["meta"]
            case "ListApps":
                self.send("AppList", apps=[self.entry(number) for number in self.ids()])
            case "Shutdown":
                for app in self.apps.values():
                    app.kill()
                os.unlink(self.path)
                raise SystemExit

    def pid(self, app):
        return app.child.pid if self.pids else None

    def entry(self, number):
        app = self.apps[number]
        return {
            "app": number,
            "cmd": app.cmd,
            "args": app.args,
            "pid": self.pid(app),
            "cols": app.size[0],
            "rows": app.size[1],
            "age_secs": int(time.monotonic() - app.born),
            "alive": app.child.poll() is None,
        }


def read(client, requests):
    with contextlib.suppress(OSError, UnicodeDecodeError), client.makefile("rb") as lines:
        for line in lines:
            if request := decode(line.decode()):
                requests.put(request)
            elif line.strip():
                print(line.decode().strip()[:200], flush=True)
    requests.put(None)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--first-id", type=int, default=random.randrange(1, 2**64 - 2**32))
    parser.add_argument("--no-pids", action="store_true")
    options = parser.parse_args()
    base = os.environ.get("XDG_RUNTIME_DIR") or os.environ["TMPDIR"]  # a test never uses the shared /tmp
    folder = f"{base}/tuiui-{os.environ.get('USER', 'user')}"
    path = f"{folder}/apphost.sock"
    os.makedirs(folder, exist_ok=True)
    os.chmod(folder, 0o700)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    os.chmod(path, 0o600)
    listener.listen()
    print(path, flush=True)
    server = Server(path, options.first_id, not options.no_pids)
    while True:
        with listener.accept()[0] as client:
            server.serve(client)


if __name__ == "__main__":
    main()
