import pytest

from hutch.model.build import PROTOCOL
from tests import builds
from tests.turns.conftest import cards, fake, programs  # noqa: F401 - fixtures


@pytest.fixture(scope="session")
def skewed(tmp_path_factory):
    """A later build that has given up this build's protocol."""
    return builds.install(tmp_path_factory.mktemp("skewed"), builds.protocol(PROTOCOL + 1))


@pytest.fixture(scope="session")
def compatible(tmp_path_factory):
    """A later build that still speaks this build's protocol."""
    return builds.install(tmp_path_factory.mktemp("compatible"), builds.protocol(PROTOCOL + 1, PROTOCOL))
