import sys

import pytest

# Stands in for the interpreter that runs a keeper, and calls `on_import` for each module that it loads.
_INTERPRETER = """#!{python} -IS
import sys
def on_import(name):
    {body}
def hook(event, details):
    if event == "import" and details[0] not in sys.modules:
        on_import(details[0])
sys.addaudithook(hook)
exec(compile(open(sys.argv[-2]).read(), sys.argv[-2], "exec"))
"""


@pytest.fixture
def on_keeper_import(cli, scratch, monkeypatch):
    """Gives one line of Python to the keepers that this process starts."""

    def install(body):
        interpreter = scratch / "python"
        interpreter.write_text(_INTERPRETER.format(python=sys.executable, body=body))
        interpreter.chmod(0o755)
        monkeypatch.setattr(sys, "executable", str(interpreter))

    return install


@pytest.fixture
def impatient(on_keeper_import):
    """Shortens the waits of a minute and of ten seconds, which no user can set."""

    def shorten(**seconds):
        base = "sys.modules['hutch.lanes.structured.base']"
        on_keeper_import(f"if name == 'hutch.lanes.structured.acp': vars({base}).update({seconds})")

    return shorten
