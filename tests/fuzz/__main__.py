"""Fuzzes the parsers with atheris. An input that breaks one is saved in .fuzz, to be made a test."""

import argparse
import contextlib
import re
import subprocess
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["hutch"]) if "--here" in sys.argv else contextlib.nullcontext():
    import hutch.agents.validation  # noqa: F401 - the catalog would load it later, unwatched
    from tests.fuzz.targets import TARGETS


def fuzz(name, seconds):
    """Never returns: libFuzzer ends the process."""
    harness, seeds, words = TARGETS[name]
    (corpus := Path(".fuzz", name)).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in words)
    (dictionary := corpus.with_suffix(".dict")).write_text("".join(f'"{word}"\n' for word in escaped))
    limits = [f"-max_total_time={seconds}", "-max_len=2048", "-timeout=10", "-rss_limit_mb=1024"]
    atheris.Setup([name, str(corpus), f"-dict={dictionary}", f"-artifact_prefix={corpus}-", *limits], harness)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; the default is all")
    parser.add_argument("--seconds", type=int, default=60, help="for each")
    parser.add_argument("--here", action="store_true", help="fuzz one in this process, with its full output")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()!r}")
    names, failed = options.targets or list(TARGETS), False
    if options.here:
        fuzz(names[0], options.seconds)
    for name in names:
        command = [sys.executable, "-m", "tests.fuzz", "--here", f"--seconds={options.seconds}", name]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
        runs = re.search(r"^Done (\d+) runs", done.stdout, re.MULTILINE)
        if done.returncode or not runs:
            failed = True
            print(f"{name}: FAILED", *done.stdout.splitlines()[-25:], sep="\n    ", flush=True)
        else:
            print(f"{name}: {int(runs[1]):,} inputs, nothing found", flush=True)
    return failed


sys.exit(main())
