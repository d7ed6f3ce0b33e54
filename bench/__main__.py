"""Runs the chosen families. The table goes to stdout, and progress to stderr."""

import argparse
import shutil
import signal
import subprocess
import sys
import time
from typing import NoReturn

import hutch
from bench import report
from bench.families import FAMILIES
from bench.lab import BenchError, open_lab


def _parse() -> tuple[list[str], bool]:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Measure hutch against its targets, and print a Markdown table.",
        epilog="names:\n" + "\n".join(f"  {name:9}{family.about}" for name, family in FAMILIES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="what to measure (default: all but the soak)"
    )
    parser.add_argument("--quick", action="store_true", help="fewer rounds of the same work")
    arguments = parser.parse_args()
    names = list(dict.fromkeys(arguments.names or (n for n, f in FAMILIES.items() if f.by_default)))
    if unknown := [name for name in names if name not in FAMILIES]:
        parser.error(f"there is no {unknown[0]!r}; the names are {', '.join(FAMILIES)}")
    return names, arguments.quick


def _check_machine(names: list[str]) -> None:
    if sys.platform != "linux":
        raise BenchError("it reads /proc, so it runs on Linux only")
    compared = [name for name in names if FAMILIES[name].needs_tmux]
    if compared and not shutil.which("tmux"):
        others = " ".join(
            name for name, family in FAMILIES.items() if family.by_default and not family.needs_tmux
        )
        raise BenchError(
            f"tmux is not on the PATH, and is needed for: {', '.join(compared)}\n"
            f"install it, or run the rest with `python -m bench {others}`"
        )


def _overdue(*_: object) -> NoReturn:
    raise BenchError("it did not finish in time")


def _measure(name: str, quick: bool) -> list[report.Row]:
    started = time.monotonic()
    print(f"{name}...", end=" ", file=sys.stderr, flush=True)
    with open_lab(quick) as lab:
        # One alarm bounds every wait. A time-out on each would distort it: `subprocess` then polls.
        signal.alarm(FAMILIES[name].seconds)
        try:
            rows = list(FAMILIES[name].measure(lab))
        finally:
            signal.alarm(0)
    print(f"{time.monotonic() - started:.0f} s", file=sys.stderr)
    return rows


def main() -> int:
    """A missed target is a result, so only a failure to measure exits 1."""
    names, quick = _parse()
    signal.signal(signal.SIGALRM, _overdue)
    # Sessions are made to outlive their starter, so every way out has to pass through the clean-up.
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    rows: list[report.Row] = []
    try:
        _check_machine(names)
        for name in names:
            rows += _measure(name, quick)
    except (BenchError, hutch.HutchError, subprocess.CalledProcessError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("bench: interrupted", file=sys.stderr)
        return 130
    finally:
        if rows:
            print(report.heading(quick), report.table(rows), sep="\n\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
