import contextlib
import itertools

import pytest

from hutch.terminal.modes import PUSH_TITLE
from tests.attach.puppet import Puppet
from tests.outer import Outer
from tests.support import eventually


@pytest.fixture
def terminal(cli):
    """Opens terminals, each showing an earlier command and the present one."""
    with contextlib.ExitStack() as stack:

        def open_terminal(*args, **options):
            outer = stack.enter_context(Outer(*args, **options))
            outer.show("mine\r\n$ hutch\r\n")
            return outer

        yield open_terminal


@pytest.fixture
def attach(terminal):
    """Opens a terminal and attaches it, which is done when the first paint begins."""

    def attached(puppet, *flags, **options):
        outer = terminal(**options).hutch("attach", *flags, puppet.name)
        eventually(lambda: PUSH_TITLE in outer.received, "the first paint")
        return outer

    return attached


@pytest.fixture
def start(cli, scratch):
    numbers = itertools.count(1)

    def started(*flags, listens=True):
        puppet = Puppet(scratch / f"puppet{next(numbers)}", listens)
        cli.start("-n", puppet.name, "--size", "80x24", *flags, *puppet.command)
        puppet.do("pass")
        return puppet

    return started


@pytest.fixture
def puppet(start):
    return start()


@pytest.fixture
def keeper(puppet):
    """The pid of the puppet's keeper."""
    puppet.do("note('keeper', b'%d' % os.getppid())")
    return int(puppet.file("keeper").read_text())
