"""`hutch serve` with a crowd of sessions: how soon a watcher hears of a change, and what idling costs."""

import http.client
import json
import os
import time
from collections.abc import Iterator

import hutch
from bench import procfs
from bench.hosts import start_cats
from bench.lab import BenchError, Lab
from bench.report import Row, median_ms, percentile
from bench.server import serving

_CROWD = 200
_PAUSE = 0.01  # so that each change finds the server asleep


def _next(stream: http.client.HTTPResponse, name: str) -> dict[str, object]:
    for line in stream:
        if line == f"event: {name}\n".encode():
            return json.loads(stream.readline().removeprefix(b"data: "))
    raise BenchError("the server ended the stream")


def _delay(stream: http.client.HTTPResponse, record: hutch.Record, state: str) -> float:
    """From a status report, written to the program's side of its terminal, to the decoded record."""
    terminal = os.open(f"/proc/{record.pid}/fd/1", os.O_WRONLY | os.O_NOCTTY)
    try:
        time.sleep(_PAUSE)
        written = time.perf_counter()
        os.write(terminal, f"\x1b]7501;state={state}\x1b\\".encode())
        while ((heard := _next(stream, "session"))["id"], heard["state"]) != (record.id, state):
            pass
        return time.perf_counter() - written
    finally:
        os.close(terminal)


def measure(lab: Lab) -> Iterator[Row]:
    with lab.home():
        records = [session.record() for session in start_cats(_CROWD)]
        with serving() as server, server.get("/api/watch") as stream:
            _next(stream, "sessions")
            states = ("working", "idle") * lab.rounds(3, quick=1)
            delays = [_delay(stream, record, state) for state in states for record in records]
            idle = lab.rounds(60, quick=10)  # seconds: whole numbers of the server's sweeps
            before = procfs.cpu_seconds(server.pid)
            time.sleep(idle)
            used, memory = procfs.cpu_seconds(server.pid) - before, procfs.rss_mib(server.pid)
    yield Row(
        f"Change of state to `/api/watch`, p95, {_CROWD} sessions",
        percentile(delays, 95) * 1000,
        100,
        "ms",
        f"median {median_ms(delays)} of {len(delays)}",
    )
    yield Row(
        f"Idle server with a watcher, {_CROWD} sessions",
        used / idle * 100,
        1,
        "% of a core",
        f"over {idle} s; {memory:.0f} MiB resident",
    )
