"""Reads a screen's plain text by a card's rules."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from msgspec import Struct

from hutch.agents.card import Activity, Card, Dialog, Input

K = TypeVar("K")

_FRAME = r"\s\u2500-\u259f"  # white space, box drawing and blocks


class View(Struct, frozen=True):
    """`cursor_row` is None while the cursor is hidden. `solid_text` gives the text less its faint cells."""

    text: str
    cursor_row: int | None
    solid_text: Callable[[], str]


class SeenDialog(Struct, frozen=True):
    """`fingerprint` stays the same while the selection moves and the text is wrapped anew."""

    name: str
    rule: Dialog
    text: str
    fingerprint: str


class Sight(Struct, frozen=True, kw_only=True):
    """`draft` is what the input box holds, or None if the box does not have the keyboard.

    `ending` is what the text above the box says of the last turn, with the agent's words for it.
    """

    dialog: SeenDialog | None = None
    draft: str | None = None
    activity: Activity | None = None
    ending: tuple[str, str] | None = None
    suspended: bool = False


def find(pattern: str | None, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.MULTILINE) if pattern is not None else None


def squash(text: str) -> str:
    """The text without what wrapping changes."""
    return re.sub(f"[{_FRAME}]+", "", text)


def first_match(rules: Mapping[K, str], text: str) -> K | None:
    return next((key for key, pattern in rules.items() if find(pattern, text)), None)


def read(card: Card, view: View, *, reported: bool, starting: bool) -> Sight:
    """`reported`: the agent says that it is blocked."""
    conditions = {None: True, "reported": reported, "starting": starting}
    rules = ((name, rule) for name, rule in card.dialogs.items() if conditions[rule.only])
    if dialog := next(filter(None, (_dialog(card, name, rule, view.text) for name, rule in rules)), None):
        return Sight(dialog=dialog)
    draft, above = _box(card.input, view)
    return Sight(
        draft=draft,
        activity=first_match(card.screen, view.text),
        ending=None if draft is None else _ending(card, above),
        suspended=bool(find(card.suspended, view.text)),
    )


def _dialog(card: Card, name: str, rule: Dialog, text: str) -> SeenDialog | None:
    if find(rule.unless, text):
        return None
    if rule.start is not None and (starts := list(re.finditer(rule.start, text, re.MULTILINE))):
        text = text[starts[-1].start() :]
    if not all(find(pattern, text) for pattern in rule.when):
        return None
    steady = re.sub(card.volatile, "", text, flags=re.MULTILINE) if card.volatile else text
    return SeenDialog(name, rule, text, squash(steady))


def _box(rules: Input, view: View) -> tuple[str | None, str]:
    """The draft, and the text above the box."""
    text = view.text
    if find(rules.unless, text):
        return None, text
    if rules.edge is not None:  # there may be a side bar
        if not (edge := find(rules.edge, text)):
            return None, text
        left = edge.start() - text.rfind("\n", 0, edge.start()) - 1
        text = "\n".join(line[left : left + len(edge[0])].rstrip() for line in text.split("\n"))
    if not (box := find(rules.box, text)):
        return None, text
    draft, above = (box["draft"] or "").strip(), text[: box.start()]
    rows = range(text.count("\n", 0, box.start("draft")), text.count("\n", 0, box.end("draft")) + 1)
    if rules.has_cursor and view.cursor_row not in rows:
        return None, above
    if not squash(draft) or find(rules.placeholder, draft):
        return "", above

    def letters(screen: str) -> int:
        return len(squash("".join(screen.split("\n")[rows.start : rows.stop])))

    # A suggestion is faint, but for its first character, which may be drawn as the cursor.
    faint = letters(view.text) - letters(view.solid_text())
    return "" if faint and len(squash(draft)) - faint <= 1 else draft, above


def _ending(card: Card, above: str) -> tuple[str, str] | None:
    for status, pattern in card.endings.items():
        if match := find(pattern, above):
            return status, _words(match)
    return None


def _words(match: re.Match[str]) -> str:
    """The last group that matched, or else all of the match, on one line and without its frame."""
    return re.sub(f"[{_FRAME}]+", " ", match[match.lastindex or 0]).strip()


def dialog_title(dialog: SeenDialog) -> str:
    match = find(dialog.rule.title, dialog.text)
    return (match and _words(match)) or next(iter(dialog_lines(dialog)), dialog.name)


def dialog_lines(dialog: SeenDialog) -> list[str]:
    """The dialog's text without its frame."""
    frame = "".join(map(chr, range(0x2500, 0x25A0))) + " \xa0"
    return [line for row in dialog.text.split("\n") if (line := row.strip(frame))]


def dialog_choices(dialog: SeenDialog) -> list[tuple[str, str]]:
    """The key and label of each choice."""
    matches = re.finditer(dialog.rule.choices, dialog.text, re.MULTILINE) if dialog.rule.choices else ()
    return list({match["key"]: match["label"].strip() for match in matches}.items())
