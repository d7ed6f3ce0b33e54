"""A repository of broken packages for examples/fix_packages.py, and the evidence of what it did there."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
_MENDER = Path(__file__).with_name("mender.py")


def git(project, *words):
    return subprocess.check_output(["git", "-C", project, *words], text=True)


def commit_all(project):
    git(project, "init", "-q", "-b", "main")
    git(project, "config", "user.name", "Tester")
    git(project, "config", "user.email", "tester@example.invalid")
    git(project, "add", "-A")
    git(project, "commit", "-q", "--allow-empty", "-m", "Begin")


class Packages:
    """One package for each script of the mender, which takes Claude Code's place by a card in `config`."""

    def __init__(self, project, config, scripts):
        self.project, self._log = project, config / "menders.log"
        self.names = [f"p{number:03}" for number in range(len(scripts))]
        for name, script in zip(self.names, scripts, strict=True):
            (package := project / "packages" / name).mkdir(parents=True)
            (package / "Makefile").write_text("check:\n\tgrep -q mended state\n")
            if script:  # every file is checked out once for each package
                (package / "script").write_text(script)
                (package / "up").symlink_to("..")
        commit_all(project)
        (cards := config / "hutch/cards").mkdir(parents=True)
        command = [sys.executable, "-I", "-S", str(_MENDER), str(self._log)]
        (cards / "claude.toml").write_text(f"[acp]\ncommand = {json.dumps(command)}\n")

    def command(self, dollars):
        return [sys.executable, str(EXAMPLES / "fix_packages.py"), str(dollars), "Make `make check` pass"]

    def mended(self):
        """Those whose branch has their own repair, and no other change."""

        def added(name):
            patch = git(self.project, "diff", "main", f"hutch/{name}").splitlines()
            return [line for line in patch if line.startswith("+")]

        return [
            name
            for name in self.started()
            if added(name) == [f"+++ b/packages/{name}/state", f"+mended {name}"]
        ]

    def started(self):
        return sorted(name for word, name in self._notes() if word == "begin")

    def most_at_once(self):
        return max(itertools.accumulate(1 if word == "begin" else -1 for word, _ in self._notes()))

    def _notes(self):
        return [line.split() for line in self._log.read_text().splitlines()]
