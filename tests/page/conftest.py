from tests.turns.conftest import cards, fake, programs  # noqa: F401
