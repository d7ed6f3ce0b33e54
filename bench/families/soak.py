"""Twenty minutes of steady use, in which no long-lived process may gain memory or descriptors.

The first quarter lets histories and caches fill. The second is then compared with the last.
"""

import contextlib
import itertools
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import hutch
from bench import instant_agent, procfs
from bench.lab import HUTCH, BenchError, Lab
from bench.report import Row
from bench.server import Served, serving
from bench.viewer import attached

SECONDS = 1200
_SAMPLES = 100
_PATIENCE = 60
_AT_MOST_MIB = 1
_SCRIPTED = os.path.join(os.path.dirname(hutch.__file__), "agents", "scripted.py")
_AGENT = ["sh", "-c", 'seq 30000; exec "$@"', "sh", sys.executable, "-I", _SCRIPTED]  # with a full history
_PRINTER = ["sh", "-c", "while sleep 0.1; do seq -f '\033[3%gmcolour\033[0m' 1 7; seq 30; echo tick; done"]


@dataclass
class Chore:
    """One with no `rest` follows a stream, and so is never between two calls."""

    work: Callable[[], object]
    rest: float = 0
    busy: threading.Lock = field(default_factory=threading.Lock)


def _chores(
    served: Served, agent: hutch.Session, acp: hutch.Session, printer: hutch.Session
) -> dict[str, Chore]:
    events, frames, numbers = hutch.events(), printer.frames(), itertools.count()

    def approved() -> None:
        agent.send("run the tests").result(_PATIENCE, lambda request: request.approve())

    def attach() -> None:
        with attached([HUTCH, "attach", printer.id], b"tick"):
            pass

    def fetch() -> None:
        for path in ("", f"/{agent.id}", f"/{printer.id}/screen"):
            with served.get(f"/api/sessions{path}") as response:
                if not response.read() or response.status != 200:
                    raise BenchError(f"/api/sessions{path} gave {response.status}")
        with served.get("/api/watch") as stream:
            stream.readline()

    def brief() -> None:
        session = hutch.run(["true"], name=f"brief-{next(numbers)}")
        session.wait(timeout=_PATIENCE)
        session.remove()

    return {
        "approved turns": Chore(approved, 0.01),
        "ACP turns": Chore(lambda: acp.send("100").result(_PATIENCE), 0.1),
        "attaches": Chore(attach, 2),
        "frames": Chore(lambda: next(frames), 0.5),
        "events": Chore(lambda: next(events)),
        "HTTP rounds": Chore(fetch, 0.2),
        "short sessions": Chore(brief, 2),
    }


def _repeat(chore: Chore, over: threading.Event) -> int:
    count = 0
    try:
        while not over.wait(chore.rest):
            with chore.busy:
                chore.work()
            count += 1
    finally:
        over.set()
    return count


@contextlib.contextmanager
def _between_calls(chores: Iterable[Chore]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for chore in chores:
            if chore.rest:
                stack.enter_context(chore.busy)
        yield


def _rows(name: str, samples: list[tuple[float, int]], work: str) -> Iterator[Row]:
    quarter = len(samples) // 4
    early, late = (
        list(zip(*part, strict=True)) for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    before, after = statistics.median(early[0]), statistics.median(late[0])
    yield Row(
        f"Soak: memory gained by {name}",
        after - before,
        _AT_MOST_MIB,
        "MiB",
        f"{before:.1f} to {after:.1f} MiB{work}",
    )
    # The fewest, since the other end closes a connection a moment later.
    yield Row(
        f"Soak: descriptors gained by {name}", min(late[1]) - min(early[1]), 0, "", f"{min(late[1])} at rest"
    )


def measure(lab: Lab) -> Iterator[Row]:
    over = threading.Event()
    with contextlib.ExitStack() as stack:
        served = stack.enter_context(serving())
        watch = stack.enter_context(served.get("/api/watch"))
        agent = hutch.run(_AGENT, agent="scripted")
        acp = hutch.run(instant_agent.COMMAND, lane="acp", cwd=lab.directory)
        printer = hutch.run(_PRINTER)
        pids = {
            "an agent's keeper": agent.record().keeper_pid,
            "an ACP agent's keeper": acp.record().keeper_pid,
            "the keeper of a program that never stops printing": printer.record().keeper_pid,
            "the server": served.pid,
            "the Python program": os.getpid(),
        }
        chores = _chores(served, agent, acp, printer) | {"lines of /api/watch": Chore(watch.readline)}
        pool = stack.enter_context(ThreadPoolExecutor(len(chores)))
        stack.callback(lambda: acp.send("1"))  # which wakes those who follow events
        stack.callback(over.set)
        counts = {what: pool.submit(_repeat, chore, over) for what, chore in chores.items()}
        samples: dict[str, list[tuple[float, int]]] = {name: [] for name in pids}
        step, started = lab.rounds(SECONDS, quick=120) / _SAMPLES, time.monotonic()
        for number in range(1, _SAMPLES + 1):
            if over.wait(started + number * step - time.monotonic()):
                break
            with _between_calls(chores.values()):
                for name, pid in pids.items():
                    samples[name].append((procfs.anonymous_mib(pid), procfs.descriptors(pid)))
    work = "; " + ", ".join(f"{count.result():,} {what}" for what, count in counts.items())
    for name, taken in samples.items():
        yield from _rows(name, taken, work * (pids[name] == os.getpid()))
