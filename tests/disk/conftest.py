import pytest

from tests.disk.support import small_disk


@pytest.fixture
def disk(cli, scratch, monkeypatch):
    with small_disk(cli, scratch, monkeypatch) as mounted:
        yield mounted
