"""`hutch ls` over five machines against one, with the connections already made."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence

from bench.lab import HUTCH, BenchError, Lab, take_turns, time_call
from bench.report import Row, median_ms, paired_ratio
from tests.rig.sshd import SSHD, Network


def _lister(lab: Lab, network: Network, names: Sequence[str]) -> dict[str, str]:
    """The environment of a user whose settings list these hosts."""
    config = lab.new_path("config")
    (config / "hutch").mkdir(parents=True)
    (config / "hutch/config.toml").write_text("".join(f"[hosts.{name}]\n" for name in names))
    return {**os.environ, "XDG_CONFIG_HOME": str(config), "PATH": f"{network.bin}:{os.environ['PATH']}"}


def _time_ls(env: dict[str, str], names: Sequence[str]) -> float:
    """A listing that gave up on a host would be quick, so each one is checked."""

    def ls() -> None:
        listed = subprocess.check_output([HUTCH, "ls"], stdin=subprocess.DEVNULL, env=env, text=True)
        if missing := [name for name in names if f"on-{name} " not in listed]:
            raise BenchError(f"`hutch ls` left out the session on {missing[0]}")

    return time_call(ls)


def measure(lab: Lab) -> Iterator[Row]:
    if not shutil.which(SSHD):
        raise BenchError(f"{SSHD} is missing; install openssh-server")
    with Network(lab.new_path("net")) as network:
        names = list(network)
        for name in names:
            network[name].cli.start("-n", f"on-{name}", "cat")
        small, large = _lister(lab, network, names[:1]), _lister(lab, network, names)
        subprocess.run([HUTCH, "ls"], env=large, capture_output=True, check=True)
        one, five = take_turns(
            lab.rounds(31, quick=7), lambda: _time_ls(small, names[:1]), lambda: _time_ls(large, names)
        )
    detail = f"five {median_ms(five)}, one {median_ms(one)}; all on this machine's cores"
    yield Row("Warm `hutch ls` over five ssh hosts", paired_ratio(five, one), 2, "× one host", detail)
