"""The pause of a reload: the longest that a call to the keeper takes while one is going on."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import hutch
from bench.hosts import hutch_session
from bench.lab import HISTORY_LINES, Lab, take_turns, time_call, time_python
from bench.programs import ECHO, READY
from bench.report import Row, median_ms, paired_ratio

_FULL = ["sh", "-c", f"seq -f '%090g' {HISTORY_LINES}; {ECHO[-1]}"]
_ASK_EVERY = 0.001


def _pause(session: hutch.Session) -> float:
    longest = 0.0
    with ThreadPoolExecutor(1) as pool:
        reloading = pool.submit(session.reload)
        while not reloading.done():
            longest = max(longest, time_call(session.explain))
            time.sleep(_ASK_EVERY)
        reloading.result()
    return longest


def measure(lab: Lab) -> Iterator[Row]:
    for what, command in (("an empty screen", ECHO), (f"{HISTORY_LINES:,} lines of history", _FULL)):
        with hutch_session(command) as session:
            session.wait(match=READY.decode())
            python, ours = take_turns(lab.rounds(11, quick=3), time_python, lambda s=session: _pause(s))
        detail = f"{median_ms(ours)}, P {median_ms(python)}"
        yield Row(f"Pause during `reload`, {what}", paired_ratio(ours, python), 15, "P", detail)
