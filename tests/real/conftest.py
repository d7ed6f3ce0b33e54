import os
from pathlib import Path

import pytest

from tests.real.stage import Stage
from tests.rig.model import ScriptedModel


@pytest.fixture
def stage(cli, scratch):
    with ScriptedModel() as model:
        yield Stage(cli, model, scratch)
        cli.clean_up()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A failure shows what the agent showed. HUTCH_TEST_CASTS names a folder for the recordings."""
    report = yield
    if report.when == "call" and (stage := item.funcargs.get("stage")):
        if report.failed:
            report.sections.append(("the session", stage.dump()))
        if folder := os.environ.get("HUTCH_TEST_CASTS"):
            Path(folder, f"{item.name}.cast").write_text(stage.cli("log", "a", "--cast", status=None).stdout)
    return report
