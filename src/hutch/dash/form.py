"""A few fields at the foot of the dashboard."""

from collections.abc import Callable

from msgspec import Struct
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalGroup
from textual.widgets import Static, TextArea

from hutch.dash import ink
from hutch.model.errors import HutchError
from hutch.model.text import safe

_EDITS = {binding.key: binding.action for binding in Binding.make_bindings(TextArea.BINDINGS)}


class Field(Struct):
    label: str
    value: str = ""
    hint: str = ""
    lines: bool = False  # it takes more than one


class Question(Struct):
    """`submit` and `change` get the fields' values. If `submit` raises, the form stays and says why."""

    title: str
    verb: str
    fields: list[Field]
    submit: Callable[..., None]
    change: Callable[..., None] | None = None
    cancel: Callable[[], None] | None = None


class Form(VerticalGroup):
    """It is handed its keys one by one. Textual's own queues would reorder those that come in a burst."""

    DEFAULT_CSS = """
    Form { dock: bottom; }
    Form Horizontal { height: auto; }
    Form .label { width: auto; text-style: dim; }
    Form TextArea, Form TextArea:focus { width: 1fr; height: auto; max-height: 6; scrollbar-size: 0 0; }
    Form TextArea .text-area--cursor { color: ansi_default !important; background: ansi_default !important; }
    Form TextArea .text-area--placeholder { color: ansi_default; text-style: dim; }
    """

    def __init__(self, question: Question, width: int) -> None:
        super().__init__()
        self.question, self._width, self._at = question, width, 0
        self._areas = [
            TextArea(field.value, compact=True, highlight_cursor_line=False, placeholder=field.hint)
            for field in question.fields
        ]
        self._problem = Static()
        self._problem.display = False

    def compose(self) -> ComposeResult:
        fields = self.question.fields
        yield Static(ink.rule(self._width, "cyan", self.question.title))
        longest = max(len(field.label) for field in fields)
        for field, area in zip(fields, self._areas, strict=True):
            area.cursor_blink = False
            yield Horizontal(Static(ink.line(f" {field.label:>{longest}}  "), classes="label"), area)
        yield self._problem
        offered = [("Enter", self.question.verb), ("Esc", "cancel")]
        offered += [("Tab", "next field")] * (len(fields) > 1)
        offered += [("Ctrl-J", "new line")] * any(field.lines for field in fields)
        yield Static(ink.keys(offered, self._width))

    def enter(self, number: int = 0) -> None:
        """Typing replaces a suggestion, and adds to a prompt."""
        self._areas[self._at].move_cursor((0, 0))
        self._at = number % len(self._areas)
        area = self._areas[self._at]
        self.screen.set_focus(area)
        if self.question.fields[self._at].lines:
            area.move_cursor(area.document.end)
        else:
            area.select_all()

    def values(self) -> list[str]:
        return [area.text for area in self._areas]

    def complain(self, error: HutchError) -> None:
        lines = ink.problem(error, self._width)
        self._problem.update(Text("\n").join(lines))
        self._problem.display = True

    def insert(self, text: str) -> None:
        area, text = self._areas[self._at], safe(text.replace("\r\n", "\n").replace("\r", "\n"))
        if not self.question.fields[self._at].lines:
            text = text.strip("\n").replace("\n", " ")
        area.replace(text, *area.selection, maintain_selection_offset=False)

    async def press(self, event: events.Key) -> None:
        if event.key in ("tab", "shift+tab"):
            self.enter(self._at + (1 if event.key == "tab" else -1))
        elif event.key in ("ctrl+j", "shift+enter", "alt+enter"):
            self.insert("\n")
        elif event.is_printable and event.character:
            self.insert(event.character)
        elif action := _EDITS.get(event.key):
            await self._areas[self._at].run_action(action)
