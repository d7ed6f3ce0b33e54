"""Four repeatable kinds of terminal output.

Lines end in CRLF, for a terminal in raw mode. None holds a query, so nothing has to answer.
"""

import itertools
import random
from collections.abc import Callable, Iterator

from bench.lab import COLS, ROWS

_SEED = 1
_WORDS = (  # noqa: SIM905 - a literal would take a line for each word
    "agent build cache commit compile config diff error fetch file index lint merge module "
    "parse patch queue request retry session socket stream test token update worker"
).split()
_WIDE_WORDS = (  # noqa: SIM905
    "終端 模擬器 日本語 テスト 한국어 세션 你好世界 編集 😀 🚀 🎉 ✅ café e\u0301 naïve Привет ─── ●"
).split()


def _plain(rng: random.Random) -> Iterator[str]:
    """ASCII log lines; a few are long enough to wrap."""
    for number in itertools.count(1):
        level = rng.choice(("INFO", "INFO", "DEBUG", "WARN"))
        message = " ".join(rng.choices(_WORDS, k=rng.randint(3, 15)))
        clock = f"12:{number // 60 % 60:02}:{number % 60:02}.{rng.randrange(1000):03}"
        yield f"{clock} {level:5} [{number}] {message}\r\n"


def _style(rng: random.Random) -> str:
    match rng.randrange(4):
        case 0:
            return f"\x1b[{rng.choice((1, 2, 3, 4, 7))};{rng.randint(31, 37)}m"
        case 1:
            return f"\x1b[38;5;{rng.randrange(256)}m"
        case 2:
            return f"\x1b[38;5;{rng.randrange(256)};48;5;{rng.randrange(232, 240)}m"
        case _:
            red, green, blue = (rng.randrange(8) * 36 for _ in range(3))
            return f"\x1b[38;2;{red};{green};{blue}m"


def _colour(rng: random.Random) -> Iterator[str]:
    """Every word in its own style: 16, 256 and 24-bit colours."""
    while True:
        yield " ".join(f"{_style(rng)}{word}\x1b[0m" for word in rng.choices(_WORDS, k=14)) + "\r\n"


def _tui(rng: random.Random) -> Iterator[str]:
    """Cursor-addressed frames on the alternate screen; every fifth is a full repaint."""
    yield "\x1b[?1049h"
    every_row = range(1, ROWS + 1)
    for frame in itertools.count():
        parts = ["\x1b[?25l"]
        for row in every_row if frame % 5 == 0 else rng.sample(every_row, 8):
            text = " ".join(rng.choices(_WORDS, k=rng.randint(2, 9)))
            bar = "█" * rng.randrange(20)
            parts.append(f"\x1b[{row};1H\x1b[2m│\x1b[0m {_style(rng)}{text}\x1b[0m\x1b[K")
            parts.append(f"\x1b[{row};90H\x1b[32m{bar}\x1b[0m\x1b[{row};{COLS}H│")
        yield "".join(parts) + f"\x1b[{ROWS};3H\x1b[?25h"


def _cjk(rng: random.Random) -> Iterator[str]:
    """Wide characters, emoji and combining marks."""
    while True:
        yield " ".join(rng.choices(_WIDE_WORDS, k=rng.randint(6, 24))) + "\r\n"


WORKLOADS: dict[str, Callable[[random.Random], Iterator[str]]] = {
    "plain": _plain,
    "colour": _colour,
    "TUI": _tui,
    "CJK": _cjk,
}


def generate(name: str, size: int) -> bytes:
    """At least `size` bytes, ending on a whole line or frame."""
    pieces, output = WORKLOADS[name](random.Random(_SEED)), bytearray()
    while len(output) < size:
        output += next(pieces).encode()
    return bytes(output)


def plain_lines(count: int) -> bytes:
    return "".join(itertools.islice(_plain(random.Random(_SEED)), count)).encode()
