"""Which sessions are listed, in what order, and which one is chosen."""

from msgspec import Struct

from hutch.client.watch import Watch
from hutch.model import words
from hutch.model.errors import HutchError
from hutch.model.records import ENDED, Record, Request
from hutch.store.damage import Unreadable
from hutch.system import host


class Entry(Struct, frozen=True):
    """With no `record`, the `fault` says why. With both, the record is behind."""

    id: str
    name: str
    record: Record | None
    fault: HutchError | None
    branch: str | None = None

    @property
    def live(self) -> bool:
        return self.record is not None and self.record.state not in ENDED

    @property
    def state(self) -> str:
        return self.record.state if self.record else "unreadable"

    @property
    def needs(self) -> str | None:
        return self.record.needs if self.record else None

    @property
    def requests(self) -> list[Request]:
        return self.record.requests if self.record and self.live else []

    @property
    def resumable(self) -> bool:
        """A frozen keeper is only woken, which takes no conversation."""
        if self.live or not (record := self.record):
            return False
        return bool(record.conversation) or (record.state == "lost" and host.is_stopped(record.keeper_pid))

    def matches(self, wanted: str) -> bool:
        texts = [self.name, self.state, self.needs, self.branch]
        if record := self.record:
            texts += [record.agent or record.command[0], words.directory(record.cwd)]
            texts += [f"{key}={value}" for key, value in record.meta.items()]
        text = " ".join(filter(None, texts)).casefold()
        return all(word in text for word in wanted.casefold().split())


class Roster:
    """The choice is a session and not a row, so that sorting never puts another under the cursor."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self.branches: dict[str, str | None] = {}  # by directory
        self.filter = ""
        self.everyone: list[Entry] = []
        self.listed: list[Entry] = []
        self.position = 0
        self._last: Entry | None = None  # the choice outlasts a filter that matches nothing

    @property
    def chosen(self) -> Entry | None:
        return self.listed[self.position] if self.listed else None

    def update(self) -> None:
        chosen = self._last = self.chosen or self._last
        faults = self._watch.faults
        entries = [
            Entry(record.id, record.name, record, faults.get(record.id), self.branches.get(record.cwd))
            for record in self._watch.listed()
        ]
        entries += [
            Entry(key, (fault.name if isinstance(fault, Unreadable) else None) or key, None, fault)
            for key, fault in sorted(faults.items())
            if key not in self._watch.records
        ]
        self.everyone = sorted(entries, key=lambda entry: 0 if entry.needs else 2 if entry.record else 1)
        self.listed = [entry for entry in self.everyone if not self.filter or entry.matches(self.filter)]
        if not (chosen and self.choose(chosen.id)):
            self.move(0)

    def choose(self, session_id: str) -> bool:
        for position, entry in enumerate(self.listed):
            if entry.id == session_id:
                self.position = position
                return True
        return False

    def move(self, rows: int) -> None:
        self.position = max(min(self.position + rows, len(self.listed) - 1), 0)

    def choose_next_in_need(self) -> bool:
        waiting = [position for position, entry in enumerate(self.listed) if entry.needs]
        if waiting:
            self.position = next((each for each in waiting if each > self.position), waiting[0])
        return bool(waiting)
