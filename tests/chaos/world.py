"""The sessions under test, the users who keep them busy, and all that those users were told."""

import contextlib
import itertools
import json
import sys
import threading
import time
import traceback
from pathlib import Path

import hutch
from tests.chaos import agent
from tests.support import PATIENCE

LANES = ("pty", "acp", "rpc", "cli")
# No fault is aimed at a bystander. One that is disturbed gets all but a kill, and must lose nothing either.
ROLES = ("bystander", "disturbed", "victim")


class World:
    def __init__(self, root):
        self.root, self.home = root, root / "disk/home"
        self.subjects = []
        self.passing = []  # the names of sessions whose start met a fault
        self.problems = []  # as (check, what is wrong)
        self.over = threading.Event()
        self.filling = threading.Lock()

    def problem(self, check, text):
        self.problems.append((check, text))
        print(f"  {check}: {text}"[:600], flush=True)

    @contextlib.contextmanager
    def watching(self, what):
        try:
            yield
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__, 3)[-1]
            self.problem("service", f"{what}: {error!r} (in {place.name}, line {place.lineno})")

    def thread(self, what, work, *arguments):
        def watched():
            with self.watching(what):
                work(*arguments)

        (thread := threading.Thread(target=watched, daemon=True)).start()
        return thread

    def command(self, name, lane):
        return [sys.executable, "-IS", agent.__file__, lane, str(self.root / f"truth/{name}")]

    def start(self, name, lane, **options):
        return hutch.run(self.command(name, lane), name=name, lane=lane, agent="chaos", **options)


def persist(action, *excuses):
    """Try again, as a user would, after errors with these codes. Any other is a finding."""
    for _ in range(10 * PATIENCE):
        try:
            return action()
        except hutch.HutchError as error:
            if error.code not in excuses:
                raise
            time.sleep(0.25)
    return action()


class Subject:
    def __init__(self, world, number):
        self.world, self.lane, self.role = world, LANES[number % 4], ROLES[number % 3]
        self.name = f"{self.role}-{self.lane}-{number}"
        self.session = world.start(self.name, self.lane, size=(80, 24))
        self.folder = world.home / "sessions" / self.session.id
        self.target = threading.Lock()  # held by the fault that is aimed at it
        self.offered = set()
        self.acknowledged = {}  # the turn's id, by prompt
        self.told = {}  # the finished turn that a wait returned, by prompt
        self.followed = []
        self._numbers = itertools.count(1)
        # The disk is everybody's. A keeper that is frozen or dead refuses calls, or drops them.
        self.excuses = ["storage"] + ["connection", "wrong_state"] * (self.role != "bystander")

    def prompt(self, manner):
        self.offered.add(prompt := f"{self.name}:{next(self._numbers)} {manner}")
        return prompt

    def send(self, prompt):
        turn = self.persist(lambda: self.session.send(prompt, idempotency_key=prompt, timeout=PATIENCE))
        self.acknowledged[prompt] = turn.id
        return turn

    def finish(self, turn):
        self.told[turn.prompt] = self.persist(lambda: turn.wait(2 * PATIENCE, hutch.Request.approve))

    def persist(self, action):
        return persist(action, *self.excuses)

    def use(self, random, pause):
        """Prompts one at a time, and in bursts that queue."""
        while not self.world.over.wait(random.uniform(0, 2 * pause)):
            count = random.choice((1, 1, 1, 3))
            manners = random.choices(list(agent.MANNERS), list(agent.MANNERS.values()), k=count)
            for turn in [self.send(self.prompt(manner)) for manner in manners]:
                self.finish(turn)

    def follow(self):
        """As `log -f` does, until the last turn has ended."""

        def read():
            for event in self.session.events(len(self.followed)):
                self.followed.append(event.data)
                if event.turn and event.turn.finished and event.turn.prompt.endswith(" last"):
                    return
            raise AssertionError("the events ended early")

        self.persist(read)

    def truth(self, kind):
        lines = Path(self.world.root, "truth", self.name).read_text().split("\n")[:-1]
        return [value for its_kind, value in map(json.loads, lines) if its_kind == kind]
