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
    """A failure shows what the agent showed."""
    report = yield
    if report.when == "call" and report.failed and (stage := item.funcargs.get("stage")):
        report.sections.append(("the session", stage.dump()))
    return report
