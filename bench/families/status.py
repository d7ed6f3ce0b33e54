"""From a status report (OSC 7501) written to the terminal, to `Session.wait` having returned."""

import os
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import hutch
from bench.hosts import hutch_session
from bench.lab import Lab, time_python
from bench.programs import ECHO, READY
from bench.report import Row, median_ms, paired_ratio, percentile

_STATES = ("working", "idle") * 100  # one round; each report is a change
# For the waiter to connect and go to sleep. It also keeps under the rate at which a keeper skips reports.
_HEAD_START = 0.01
_TARGET = 0.5  # set for p99, and so a bound on p50 too


def _report(terminal: int, state: str) -> float:
    time.sleep(_HEAD_START)
    written = time.perf_counter()
    os.write(terminal, f"\x1b]7501;state={state}\x1b\\".encode())
    return written


def _round(session: hutch.Session, terminal: int) -> list[float]:
    delays = []
    with ThreadPoolExecutor(1) as reporter:
        for state in _STATES:
            written = reporter.submit(_report, terminal, state)
            session.wait(state)
            delays.append(time.perf_counter() - written.result())
    return delays


def measure(lab: Lab) -> Iterator[Row]:
    rounds, python = [], []
    with hutch_session(ECHO) as session:
        pid = session.wait(match=READY.decode()).pid
        # Writing to the program's side of the terminal from here leaves no relay inside the measurement.
        terminal = os.open(f"/proc/{pid}/fd/1", os.O_WRONLY | os.O_NOCTTY)
        try:
            for _ in range(lab.rounds(5, quick=1)):
                rounds.append(_round(session, terminal))
                python.append(statistics.median(time_python() for _ in range(5)))
        finally:
            os.close(terminal)
    for rank in (50, 99):
        ours = [percentile(delays, rank) for delays in rounds]
        detail = f"{median_ms(ours)}, P {median_ms(python)}"
        yield Row(f"Status report to a waiter, p{rank}", paired_ratio(ours, python), _TARGET, "P", detail)
