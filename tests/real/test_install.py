"""The real ACP adapters, installed by hutch from npm's cache."""

import os

import pytest


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_an_installed_adapter_runs(stage, scratch, agent):
    stage.prepare(agent)
    agents = os.environ["HUTCH_TEST_AGENTS"]
    (scratch / "bin").mkdir()
    (scratch / "bin/node").symlink_to(f"{agents}/node_modules/.bin/node")
    # Without the rig's own copies, and without any agent that this machine has.
    for folder in os.environ["PATH"].split(":"):
        if os.path.exists(npm := f"{folder}/npm") and not os.path.lexists(scratch / "bin/npm"):
            (scratch / "bin/npm").symlink_to(npm)
    for tool in ("sh", "env", "git", "bash"):
        (scratch / "bin" / tool).symlink_to(f"/usr/bin/{tool}")
    stage.env["PATH"] = str(scratch / "bin")
    stage.cli("run", "-d", "--lane", "acp", agent, env=stage.env, status=127)
    stage.cli("install", agent, env=stage.env | {"npm_config_userconfig": f"{agents}/offline.npmrc"})
    stage.argv = [agent]
    stage.launch("--lane", "acp")
    assert stage.ask("mock:text:one")["reply"] == "MOCK_ANSWER one"
