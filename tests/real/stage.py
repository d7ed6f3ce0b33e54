"""One real agent in a session named `a`, with the scripted model as the witness of what happened."""

import contextlib
import json
from pathlib import Path

from tests.rig import agents
from tests.support import PATIENCE, eventually


class Stage:
    def __init__(self, cli, model, scratch):
        self.cli, self.model = cli, model
        self.user_home, self.project = scratch / "user", scratch / "work"
        self.user_home.mkdir()

    def prepare(self, agent, **options):
        self.agent = agent
        self.argv, self.env = agents.prepare(agent, self.user_home, self.project, self.model.url, **options)

    def launch(self, *flags, arguments=()):
        self.cli.start("-n", "a", *flags, *self.argv, *arguments, env=self.env)

    def start(self, agent, *flags, **options):
        self.prepare(agent, **options)
        self.launch(*flags)
        self.wait("idle")

    def wait(self, states):
        return self.cli.json("wait", "a", "--for", states, "--timeout", PATIENCE)

    def see(self, pattern):
        self.cli("wait", "a", "--match", pattern, "--timeout", PATIENCE)

    def record(self):
        return self.cli.json("show", "a")

    def send(self, prompt):
        return self.cli.json("send", "a", "-", "--timeout", PATIENCE, input=prompt)

    def ask(self, prompt):
        """The finished turn."""
        return self.result(self.send(prompt))

    def result(self, turn):
        done = self.cli("wait", "a", "--turn", turn["id"], "--json", "--timeout", PATIENCE, status=None)
        assert done.stdout, done.stderr
        result = json.loads(done.stdout)
        assert done.returncode == (result["status"] != "done")
        return result

    def request(self, other_than=None):
        """The open request, once there is one."""

        def new():
            return [each for each in self.cli.json("inbox") if each["id"] != (other_than or {}).get("id")]

        self.wait("blocked")
        return eventually(new, "a request")[0]

    def heard(self, tag, **state):
        """The model's record of the request with this tag, once it has each of the given fields set."""
        return self.model.wait_for(
            lambda request: request.tag == tag and all(getattr(request, key) for key in state), PATIENCE
        )

    def made(self, tag):
        return (self.project / f"made-{tag}.txt").exists()

    def dump(self):
        commands = (("show", "a", "--explain"), ("log", "a"), ("screen", "a"))
        text = "\n".join(self.cli(*words, status=None).stdout for words in commands)
        logs = "".join(log.read_text() for log in self.cli.home.glob("sessions/*/keeper.log"))
        return "\n".join(line for line in text.splitlines() if line.strip()) + logs

    def processes(self, command):
        """The pids that run this command in the project."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                words = (entry / "cmdline").read_text().split("\0")[:-1]
                if " ".join(words) == command and (entry / "cwd").readlink() == self.project:
                    found.append(int(entry.name))
        return found
