from tests.attach.conftest import attach, puppet, start, terminal  # noqa: F401
from tests.turns.conftest import agent, cards, fake, programs  # noqa: F401
