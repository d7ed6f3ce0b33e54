"""Reading a full screen as text from a Python program.

tmux is read by running `tmux capture-pane`, as libtmux does. Its control mode is much faster than that.
"""

from collections.abc import Iterator

from bench import workloads
from bench.hosts import in_hutch, in_tmux
from bench.lab import ROWS, BenchError, Lab, take_turns, time_call
from bench.programs import Playback
from bench.report import Row, median_ms, paired_ratio


def measure(lab: Lab) -> Iterator[Row]:
    file = lab.new_path("lines")
    file.write_bytes(workloads.plain_lines(2 * ROWS))
    first, second = Playback(lab, file), Playback(lab, file)
    with in_hutch(lab, first.command) as hutch, in_tmux(lab, second.command) as tmux:
        first.play()
        second.play()
        if hutch.read_screen().split() != tmux.read_screen().split():
            raise BenchError("hutch and tmux show different screens, so their times cannot be compared")
        ours, theirs = take_turns(
            lab.rounds(300, quick=50),
            lambda: time_call(hutch.read_screen),
            lambda: time_call(tmux.read_screen),
        )
    detail = f"`Session.screen()` {median_ms(ours)}, `tmux capture-pane` {median_ms(theirs)}"
    yield Row("Screen read from Python", paired_ratio(ours, theirs), 0.2, "× tmux", detail)
