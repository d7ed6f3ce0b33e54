"""The editors are stand-ins that record their arguments."""

import json
import os
from urllib.parse import unquote, urlsplit

import pytest

from tests.core.support import edit_record
from tests.rig.sshd import script

ODD = "-a b'\"$(touch x);#?%41é\n:7"


class Editors:
    def __init__(self, folder):
        self.bin, self._log = folder / "editors", folder / "opened"
        self.bin.mkdir()
        self.env = {"PATH": str(self.bin), "VISUAL": "", "EDITOR": ""}

    def install(self, *names):
        for name in names:
            script(self.bin / name, f'printf "%s\\0" {name} "$@" >{self._log}')

    def opened(self):
        words = self._log.read_text().split("\0")[:-1] if self._log.exists() else None
        self._log.unlink(missing_ok=True)
        return words


@pytest.fixture
def editors(scratch):
    return Editors(scratch)


def test_the_choice_of_editor(cli, scratch, editors):
    (folder := scratch / ODD).mkdir()
    cli.start("-n", "a", "-C", folder, "true")

    def opened(*flags, **env):
        assert cli("open", "a", *flags, env=editors.env | env).stderr == ""
        name, path = editors.opened()
        assert path == str(folder)
        return name

    (scratch / "sbin").mkdir()
    script(scratch / "sbin/zed", "exit 0")  # as ZFS has
    assert "neither Zed" in cli.error("open", "a", status=1, env={"PATH": f"{scratch}/sbin"})["message"]
    editors.install("code")
    assert opened() == opened(EDITOR="zed") == "code"
    assert "Zed (`zed`)" in cli.error("open", "a", "--editor", "zed", status=1, env=editors.env)["message"]
    editors.install("zeditor")
    assert opened() == opened("--editor", "zed", VISUAL="code") == "zeditor"
    assert opened(EDITOR="/opt/code --wait") == "code"


def test_failures_are_named(cli, scratch, editors):
    (folder := scratch / "gone").mkdir()
    cli.start("-n", "a", "-C", folder, "true")
    script(editors.bin / "zed", "echo no display >&2; exit 3")
    assert "status 3: no display" in cli.error("open", "a", status=1, env=editors.env)["message"]
    folder.rmdir()
    assert "is not there" in cli.error("open", "a", status=4, env=editors.env)["message"]


def test_a_sandbox_is_opened_with_a_warning(cli, scratch, editors):
    cli.start("-n", "a", "true")
    cli("stop", "a")
    workspace = {"path": str(scratch), "branch": "a", "base": "main", "sandbox": True}
    edit_record(cli.folder("a"), lambda stored: stored["record"].update(workspace=workspace))
    editors.install("zed")
    assert "outside the sandbox" in cli("open", "a", env=editors.env).stderr
    assert editors.opened() == ["zed", str(scratch)]


def test_other_machines(cli, far, scratch, editors):
    (folder := far.home / ODD).mkdir()
    far.cli.start("-n", "a", "-C", folder, "true")
    (scratch / "config/hutch").mkdir(parents=True)
    (scratch / "config/hutch/config.toml").write_text(
        f'[hosts.big]\nssh = "ssh://far@far2:{far.link.port}"\n'
        f"[hosts.box]\ncommand = {json.dumps(far.enter)}\n"
    )
    editors.install("zed", "code")
    env = editors.env | {"PATH": f"{editors.bin}:{os.environ['PATH']}"}

    def parts(url):
        split = urlsplit(url)
        return split.scheme, split.netloc, unquote(split.path)

    printed = cli.json("open", "far:a", "--editor", "code", env=env)
    _, flag, url = editors.opened()
    assert (flag, *parts(url)) == ("--folder-uri", "vscode-remote", "ssh-remote+far", str(folder))
    assert printed == {"editor": "code", "command": [str(editors.bin / "code"), flag, url]}

    (editors.bin / "zed").rename(editors.bin / "zeditor")  # ahead of any real one
    cli("open", "big:a", env=env)
    assert parts(editors.opened()[1]) == ("ssh", f"far@far2:{far.link.port}", str(folder))

    assert "needs ssh" in cli.error("open", "box:a", status=4, env=env)["message"]
    assert editors.opened() is None
