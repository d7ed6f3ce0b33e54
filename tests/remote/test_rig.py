"""The other tests here prove nothing unless the machines are apart and the link really breaks."""

import subprocess

from tests.support import PATIENCE


def ssh(*words, input=b""):
    return subprocess.run(["ssh", *words], input=input, capture_output=True, timeout=PATIENCE)


def test_each_machine_has_its_own_home_and_programs(network, far):
    far.set_hutch(None)
    probe = "echo $HOME $HUTCH_HOME; command -v hutch"
    other = network["far2"]
    assert ssh("far", probe).stdout.decode().split() == [str(far.home), str(far.cli.home)]
    assert ssh("far2", probe).stdout.decode().split() == [
        str(other.home),
        str(other.cli.home),
        f"{other.bin}/hutch",
    ]


def test_the_link_breaks_and_mends(far):
    far.link.cut_after(100_000, refuse=True)
    assert ssh("far", "cat", input=bytes(1_000_000)).returncode == 255
    assert far.link.tripped.wait(PATIENCE)
    assert far.link.sent == 100_000
    assert ssh("far", "true").returncode == 255
    far.link.restore()
    far.link.black_hole()
    assert b"timed out" in ssh("-oConnectTimeout=1", "far", "true").stderr
    far.link.restore()
    assert ssh("far", "true").returncode == 0
