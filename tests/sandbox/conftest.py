import subprocess

import pytest

from tests.sandbox.support import Box


@pytest.fixture
def box(cli, scratch, monkeypatch):
    """A user with a home and a project, whose sessions are sandboxed."""
    (scratch / "user").mkdir()
    monkeypatch.setenv("HOME", str(scratch / "user"))
    (scratch / "user/.gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.org\n")
    for words in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "first"]):
        subprocess.run(["git", *words], check=True)
    return Box(cli, scratch)
