"""A real agent in a worktree, which is a folder that it has never seen."""

from pathlib import Path

import pytest

from tests.workspace.support import git


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_an_agent_works_and_resumes_in_a_worktree(stage, agent):
    git(
        stage.project, "-c", "user.name=t", "-c", "user.email=t@t", "commit", "-q", "--allow-empty", "-m", "0"
    )
    stage.prepare(agent, trusted=False)
    stage.launch("--worktree", "--trust")
    stage.cli("wait", "a")
    assert stage.ask("mock:tool:here", approve=True)["status"] == "done"
    before = stage.record()
    assert Path(before["workspace"]["path"], "made-here.txt").exists()
    assert not stage.made("here")
    assert "made-here.txt" in stage.cli("diff", "a").stdout

    stage.cli("stop", "a")
    assert "untracked file made-here.txt" in stage.cli("rm", "a", status=4).stderr
    stage.cli("resume", "a", env=stage.env)
    stage.cli("wait", "a")
    assert stage.ask("mock:text:again")["reply"] == "MOCK_ANSWER again"
    after = stage.record()
    assert (after["conversation"], after["cwd"]) == (before["conversation"], before["cwd"])
