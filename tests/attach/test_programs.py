"""Real programs, seen through tmux, which shares no code with the emulator."""

import pytest

import hutch
from tests.outer import DETACH, Tmux
from tests.support import HUTCH, eventually, needs

pytestmark = needs("tmux")

WIDE = "終端 é 😀"
FLAGS = "alternate_on cursor_flag keypad_cursor_flag keypad_flag mouse_any_flag wrap_flag scroll_region_upper"


@pytest.fixture
def tmux(cli, scratch, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("HOME", str(scratch))
    (scratch / "work/text").write_text("".join(f"line {n} {WIDE}\n" for n in range(1, 201)), "utf-8")
    with Tmux(scratch, (100, 24)) as tmux:
        tmux.expect("outer$")
        yield tmux


def rows(text):
    return [row.rstrip() for row in text.split("\n")]


def assert_in_step(tmux):
    """Rows that the program has never used may hold the user's own text."""

    def same():
        screen = hutch.get("it").screen()
        shown, top = rows(tmux.text()), len(screen.text) - len(screen.text.lstrip("\n"))
        return shown[top:] == rows(screen.text)[top:] and tmux.cursor() == screen.cursor

    eventually(same, "tmux to show the session's screen")


def leave_and_return(tmux):
    inside = tmux.values(FLAGS)
    tmux.type(DETACH)
    eventually(lambda: tmux.text().endswith("`hutch attach it`\nouter$"), "the outer shell")
    assert tmux.values(FLAGS) == dict(zip(FLAGS.split(), "0100010", strict=True))
    tmux.type(f"{HUTCH} attach it\r")
    assert_in_step(tmux)
    eventually(lambda: tmux.values(FLAGS) == inside, "the program's modes")


def resize(tmux, size):
    tmux.resize(size)
    eventually(lambda: hutch.get("it").screen().size == size, "the new size")
    assert_in_step(tmux)


@pytest.mark.parametrize(
    ("command", "first", "keys", "then", "quit"),
    [
        pytest.param("vim --clean text", "line 1 ", "Go挿入\x1b", "挿入", ":q!\r", marks=needs("vim")),
        pytest.param("less text", "line 1 ", "/line 150\r", "line 160", "q", marks=needs("less")),
        pytest.param("htop -d 100 -p 1", "F10", "h", "Press any key", "qq", marks=needs("htop")),
    ],
    ids=["vim", "less", "htop"],
)
def test_a_full_screen_program(tmux, command, first, keys, then, quit):
    tmux.resize((100, 40))
    tmux.type(f"{HUTCH} run -n it {command}\r")
    tmux.expect(first)
    assert_in_step(tmux)
    leave_and_return(tmux)
    resize(tmux, (90, 45))
    tmux.type(keys)
    tmux.expect(then)
    assert_in_step(tmux)
    tmux.type(quit)
    eventually(lambda: tmux.text().endswith("outer$"), "the outer shell")
    assert f"run -n it {command}" in tmux.text("-S", "-", "-J")


@needs("bash")
def test_a_shell_with_wide_text(tmux):
    tmux.type(f"{HUTCH} run -n it env PS1='in> ' bash --norc\r")
    tmux.expect("\nin>")
    tmux.type(f"head -3 text; echo {'終' * 60}x\r")
    tmux.expect("終x\nin>")
    assert_in_step(tmux)
    leave_and_return(tmux)
    for size in ((100, 14), (100, 40)):
        resize(tmux, size)
    assert tmux.text("-S", "-").count(f"line 1 {WIDE}") == 2  # once for each visit
    tmux.type(f"cat text; echo {WIDE}x\x7f\x7f!\r")
    tmux.expect("line 200 終端 é 😀\n終端 é !\nin>")
    assert_in_step(tmux)
    resize(tmux, (61, 20))
