"""The examples, run as scripts against the real agents."""

import os
import subprocess
import sys

import hutch
from tests.examples.packages import EXAMPLES, commit_all, git
from tests.rig import agents, behaviours
from tests.support import PATIENCE, eventually


def prepare(stage, *names):
    stage.env = {}
    for name in names:
        stage.env |= agents.prepare(name, stage.user_home, stage.project, stage.model.url, retries=0)[1]
    commit_all(stage.project)


def run(stage, script, *arguments, status):
    command = [sys.executable, EXAMPLES / script, *arguments]
    done = subprocess.run(
        command, env=os.environ | stage.env, capture_output=True, text=True, timeout=3 * PATIENCE
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, (done.stdout, done.stderr)
    eventually(lambda: not stage.processes(), "nothing to be left")
    assert git(stage.project, "status", "--porcelain") == ""
    return done


def test_claude_writes_until_codex_approves(stage, monkeypatch):
    reviews, usual = ["NOT APPROVED\nAdd mock:write:second", "That is better.\nAPPROVED"], behaviours.answer

    def answer(api, *marker, **state):
        return behaviours.Answer([reviews.pop(0)]) if api == "responses" else usual(api, *marker, **state)

    monkeypatch.setattr(behaviours, "answer", answer)
    prepare(stage, "claude", "codex")
    said = run(stage, "review.py", "mock:write:first", status=0).stdout
    assert "Writer: MOCK_TOOL_DONE second\nReviewer: That is better.\n" in said

    first, second = (request.prompt for request in stage.model.requests if request.api == "responses")
    assert "+written for first" in first and "+written for second" not in first
    assert "+written for first" in second and "+written for second" in second
    (writer,) = hutch.sessions({"agent": "claude"})
    assert f"`hutch diff {writer.name}`" in said
    assert writer.diff().strip() in second


def test_the_ci_job_gives_a_patch_only_for_checked_work(stage):
    (stage.project / ".claude").mkdir(exist_ok=True)  # or `touch` would count as an edit
    (stage.project / ".claude/settings.json").write_text('{"permissions": {"ask": ["Bash"]}}')
    prepare(stage, "claude")
    asking = run(stage, "ci_job.py", "mock:tool:asks", "true", status=1)
    assert asking.stdout == "" and "touch made-asks.txt" in asking.stderr
    assert not list(stage.cli.home.glob("workspaces/*/made-*"))

    wrong = run(stage, "ci_job.py", "mock:write:wrong", "cat", "made-right.txt", status=1)
    assert wrong.stdout == "" and "The check failed with status 1." in wrong.stderr

    right = run(stage, "ci_job.py", "mock:write:right", "cat", "made-right.txt", status=0)
    assert "MOCK_TOOL_DONE right" in right.stderr and "written for right" in right.stderr
    subprocess.run(["git", "apply"], input=right.stdout, text=True, check=True)
    assert (stage.project / "made-right.txt").read_text() == "written for right\n"


def test_claude_fixes_a_package_after_a_rate_limit(stage, monkeypatch):
    usual = behaviours.answer

    def answer(api, word, tag, **state):
        return usual(api, word if stage.model.requests else "err429", tag, **state)

    monkeypatch.setattr(behaviours, "answer", answer)
    (package := stage.project / "packages/one").mkdir(parents=True)
    (package / "Makefile").write_text("check:\n\ttest -f made-fix.txt\n")
    prepare(stage, "claude")
    said = run(stage, "fix_packages.py", "5", "mock:write:fix", status=0).stdout
    session = hutch.get("one")
    assert said == f"one: fixed\n0 failed, 0 not started, cost ${session.record().usage.cost_usd:.2f}\n"
    assert session.turn(1).error.code == "rate_limit"
    assert git(stage.project, "show", "hutch/one:packages/one/made-fix.txt") == "written for fix\n"
