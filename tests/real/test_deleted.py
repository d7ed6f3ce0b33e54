"""A real agent's hooks and replies need nothing from the installation that started it."""

from tests import builds
from tests.outer import Outer
from tests.support import alive


def test_claude_goes_on_after_the_installation_is_deleted(stage, scratch):
    doomed = builds.install(scratch / "venv")
    stage.prepare("claude")
    doomed.cli(stage.cli).start("-n", "a", *stage.argv, env=stage.env)
    record = stage.wait("idle")
    assert record["build"] == doomed.build
    doomed.delete()

    assert stage.ask("mock:text:one")["reply"] == "MOCK_ANSWER one"
    assert stage.ask("mock:tool:yes", approve=True)["reply"] == "MOCK_TOOL_DONE yes"
    assert stage.made("yes") and stage.record()["hooks"] == "ok"
    with Outer((120, 40)) as outer:
        outer.hutch("attach", "a").expect("MOCK_TOOL_DONE yes")
        assert "hook error" not in outer.text(100)
        outer.detach()
    stage.cli("stop", "a")
    assert not alive(record["pid"]) and not alive(record["keeper_pid"])
