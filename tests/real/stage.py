"""One real agent in a session named `a`, with the scripted model as the witness of what happened."""

import contextlib
import json
import re
import subprocess
from pathlib import Path
from types import MappingProxyType

from tests.rig import agents
from tests.support import PATIENCE, eventually


class Stage:
    DIALOG = "Do you want to proceed|Would you like to run|Allow execution|Permission required"
    YES = MappingProxyType({"claude": "1", "codex": "y", "gemini": "1", "opencode": "Enter"})
    ESCAPE = MappingProxyType({agent: ["Esc"] * (1 + (agent == "opencode")) for agent in agents.AGENTS})

    def __init__(self, cli, model, scratch):
        self.cli, self.model = cli, model
        self.user_home, self.project = scratch / "user", scratch / "work"
        self.user_home.mkdir()
        subprocess.run(["git", "init", "-q", self.project], check=True)  # or Codex asks for no trust

    def prepare(self, agent, **options):
        self.agent = agent
        self.argv, self.env = agents.prepare(agent, self.user_home, self.project, self.model.url, **options)

    def launch(self, *flags, arguments=()):
        self.cli.start("-n", "a", "--record", *flags, *self.argv, *arguments, env=self.env)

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

    def ask(self, prompt, approve=False):
        """The finished turn."""
        turn = self.send(prompt)
        if approve:
            self.cli("approve", "a", self.request()["id"])
        return self.result(turn)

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

    def answer_in_the_dialog(self, key):
        """As a person would: having read it. Agents ignore keys in a dialog's first moments."""
        self.see(self.DIALOG)
        request = self.request()
        self.cli("wait", "a", "--for", "lost", "--timeout", 1, status=124)
        self.cli("keys", "a", key)
        eventually(lambda: request["id"] not in [each["id"] for each in self.cli.json("inbox")], "the answer")

    def silence(self):
        return eventually(lambda: self.record()["hooks_cure"], "the hooks to be called silent")

    def foreground(self):
        return int(Path(f"/proc/{self.record()['pid']}/stat").read_text().rpartition(")")[2].split()[5])

    def settings(self):
        """The files in which the user configures the agents, less the notes that Codex and opencode add."""
        names = (".claude/settings.json", ".gemini/settings.json", ".config/opencode/opencode.json")
        paths = [self.user_home / name for name in (*names, ".codex/config.toml")]
        own = re.compile(r'\n\[tui\].*|\n  "\$schema": "[^"]*",', re.DOTALL)
        return {path: own.sub("", path.read_text()) for path in paths if path.exists()}

    def _running(self):
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"HOME={self.user_home}\0" in (entry / "environ").read_text(errors="replace"):
                    yield int(entry.name), (entry / "cmdline").read_text().split("\0")[:-1]

    def commands(self):
        return [words for _, words in self._running()]

    def processes(self, command=None):
        """The agent's processes, keeper aside, or those that run this command."""
        found = [(pid, words) for pid, words in self._running() if "hutch-keeper" not in words]
        return [pid for pid, words in found if command in (None, " ".join(words))]
