import pytest

from tests.turns.conftest import cards, fake, programs  # noqa: F401
from tests.workspace.support import commit, git


@pytest.fixture
def project(cli, scratch, monkeypatch):
    """A repository with one commit, which is also the current directory."""
    (settings := scratch / "gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.org\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    path = scratch / "work"
    git(path, "init", "-qb", "main")
    (path / "src").mkdir()
    for name, text in {
        "a.txt": "a\n",
        "src/b.txt": "b\n",
        ".gitignore": ".env*\nbuild/\n",
        ".worktreeinclude": ".env*\nnotes\n",
        ".env": "KEY=1\n",
    }.items():
        (path / name).write_text(text)
    commit(path, "first")
    return path
