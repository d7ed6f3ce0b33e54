"""Plays seeded scenes on each agent in turn, and prints a Markdown table."""

import argparse
import contextlib
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import hutch
from bench.accuracy.scenes import PATIENCE, SCENES, Play
from bench.accuracy.score import ON_TIME, Score, score
from tests.rig import agents
from tests.rig.model import ScriptedModel

_PINS = Path(agents.__file__).with_name("package.json")
_PACKAGES = {"claude": "claude-code", "codex": "codex", "gemini": "gemini-cli", "opencode": "opencode-ai"}


@contextlib.contextmanager
def _load(on: bool) -> Iterator[None]:
    """A busy loop for each core, at the agent's own priority."""
    count = (os.cpu_count() or 1) * on
    loops = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def _measure(agent: str, rounds: int, seed: int) -> Score:
    with tempfile.TemporaryDirectory() as directory, ScriptedModel() as model:
        home, project = Path(directory, "user"), Path(directory, "project")
        project.mkdir()
        os.environ["HUTCH_HOME"] = f"{directory}/hutch"
        argv, env = agents.prepare(agent, home, project, model.url)
        play = Play(agent, hutch.run(argv, cwd=project, env=env), model, project)
        try:
            play.session.wait("idle", timeout=PATIENCE)
            order = random.Random(seed)
            for number in range(rounds):
                with _load(on=number == rounds - 1 and rounds > 1):
                    for scene in order.sample(SCENES, len(SCENES)):
                        scene(play, f"{scene.__name__}-{number}x")
                print(f"{agent}: round {number + 1} of {rounds}", file=sys.stderr)
            return score(play)
        except (hutch.HutchError, TimeoutError):
            print(*play.session.explain(), play.session.screen().text, sep="\n", file=sys.stderr)
            raise
        finally:
            play.session.stop()


def _row(name: str, result: Score) -> str:
    count, shown = len(result.delays), [delay for delay in result.delays if delay < math.inf]
    on_time = sum(delay <= ON_TIME for delay in result.delays)
    cells = (
        *(name, result.sends, count, f"{100 * on_time / count:.1f}%"),
        *(f"{statistics.median(shown):.2f}", f"{max(shown):.2f}", count - len(shown)),
        *(result.false_done, result.wrong_reply, result.mangled, result.unasked),
    )
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__)
    parser.add_argument("--agent", action="append", choices=agents.AGENTS, help="default: all four")
    parser.add_argument("--rounds", type=int, default=5, help="of ten scenes; the last runs under CPU load")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    pins = {
        name.rpartition("/")[2]: pin for name, pin in json.loads(_PINS.read_text())["dependencies"].items()
    }
    rows, total = [], Score()
    for agent in arguments.agent or agents.AGENTS:
        result = _measure(agent, arguments.rounds, arguments.seed)
        rows.append(_row(f"{agent} {pins[_PACKAGES[agent]]}", result))
        total.add(result)
    print(*total.late, sep="\n", file=sys.stderr)
    print(
        "| Agent | Sends | Transitions | Right within 1 s | Median delay, s | Worst, s | Never shown "
        "| False `done` | Wrong reply | Prompt lost, doubled or glued | Settled unasked |"
    )
    print("|---" * 11 + "|", *rows, _row("all", total), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
