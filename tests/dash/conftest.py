import pytest

from tests.dash.support import Dash
from tests.turns.conftest import cards, fake, programs  # noqa: F401 - fixtures


@pytest.fixture
def dash(cli, scratch, monkeypatch):
    """Calling it opens the dashboard, and waits for the text given."""
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("LINES", "50")  # as a shell may have left it
    opened = []

    def start(text, *words, **options):
        opened.append(Dash(scratch, *words, **options))
        opened[-1].expect(text)
        return opened[-1]

    yield start
    for each in opened:
        each("kill-server")
