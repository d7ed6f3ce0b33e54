"""From evidence and the time to a state: one pure function, `judge`.

Strongest first: a dialog that is visibly up, status reports, hooks, the title, screen rules. Hooks miss
Esc and denial, and a title can be left over, so weaker evidence counts only if nothing stronger has been
said since, and a hook gives way to a title that changed after it.
"""

from msgspec import Struct

from hutch.agents import sight
from hutch.agents.card import Activity, Card
from hutch.agents.sight import Sight, View
from hutch.model.status import Status

START_ALLOWANCE = 30.0  # opencode has taken 15 s to show its prompt
REDRAW_ALLOWANCE = 1.0  # an agent reports that it has its answer before it takes the dialog down
BLINK_ALLOWANCE = 1.0  # a screen that shows nothing known may be in the middle of a redraw

NEVER = float("-inf")


class Said(Struct, frozen=True):
    """What one source last said, and since when. `kind` is what it is blocked on, if it says."""

    activity: Activity | None = None
    at: float = NEVER
    detail: str = ""
    kind: str | None = None


class Evidence(Struct, kw_only=True):
    """All that has been observed of one program. Times are seconds on any one clock."""

    card: Card | None
    started: float
    status: Said = Said()
    hook: Said = Said()
    title: Said = Said()
    screen: Said = Said()
    last_known: Said = Said()  # the screen, before it last showed nothing known
    sight: Sight = Sight()
    dialog_at: float = NEVER
    ready_at: float | None = None  # since then its input box has been seen, or it has been at work

    @property
    def reported(self) -> Said:
        """What the program says of itself."""
        return self.status if self.status.activity else self.hook

    def saw_statuses(self, records: tuple[Status, ...], now: float) -> None:
        record = _speaker(records)
        said = (
            Said(record.state, now, record.message or record.title or "", record.kind) if record else Said()
        )
        old = self.status
        # A new text is a new dialog, but it is not new work.
        renewed = said.activity == "blocked" and (said.detail, said.kind) != (old.detail, old.kind)
        at = now if said.activity != old.activity or renewed else old.at
        self.status = Said(said.activity, at, said.detail, said.kind)

    def saw_screen(self, title: str, view: View, now: float) -> None:
        card, old = self.card, self.sight.dialog
        assert card is not None
        seen = sight.read(card, view, reported=self.status.activity == "blocked", starting=not self.ready_at)
        if (activity := sight.first_match(card.title, title)) != self.title.activity:
            self.title = Said(activity, now, title.strip())
        if seen.activity != self.screen.activity:
            self.last_known, self.screen = self.screen, Said(seen.activity, now)
        if seen.dialog and not (old and old.fingerprint == seen.dialog.fingerprint):
            self.dialog_at = now
        self.sight = seen

    def note_readiness(self, verdict: "Verdict", now: float) -> None:
        if self.ready_at is None and verdict.state in ("idle", "working"):
            self.ready_at = now


def _speaker(records: tuple[Status, ...]) -> Status | None:
    """Any blocked record, since start-up dialogs have ids of their own; else the root; else the busiest."""

    def rank(record: Status) -> tuple[bool, bool, bool]:
        return record.state == "blocked", not record.id, record.state == "working"

    return max(reversed(records), key=rank, default=None)


class Verdict(Struct, frozen=True):
    """`activity` is finer than the state: it tells `done` and `error` from `idle`.

    `until` is when the verdict may change with no new evidence.
    """

    activity: str
    source: str
    reason: str
    overruled: tuple[str, ...] = ()
    until: float | None = None

    @property
    def state(self) -> str:
        return "idle" if self.activity in ("done", "error") else self.activity


class _Claim(Struct):
    activity: str
    source: str
    reason: str
    void: str | None = None  # why it does not count


def judge(evidence: Evidence, now: float) -> Verdict:
    claims, deadlines = _claims(evidence, now)
    card, give_up = evidence.card, evidence.started + START_ALLOWANCE
    starting = card is not None and evidence.ready_at is None and now < give_up
    if starting:
        deadlines.append(give_up)
        # Agents say that they are ready while they still draw, or put up a dialog.
        if card and card.input.box and evidence.sight.draft is None:
            for claim in claims:
                if claim.activity == "idle":
                    claim.void = "the input box is not there yet"
    if winner := next((claim for claim in claims if not claim.void), None):
        activity, source, reason = winner.activity, winner.source, winner.reason
    elif card is None:
        activity, source, reason = "running", "process", "it reports no status, and no card describes it"
    elif starting:
        activity, source, reason = "starting", "process", "the agent is not at its prompt yet"
    else:
        activity, source, reason = "unknown", "process", "no report, hook, title or screen rule says anything"
    state = Verdict(activity, source, reason).state
    differing = (claim for claim in claims if Verdict(claim.activity, "", "").state != state)
    overruled = tuple(f"{claim.reason} ({claim.void or 'weaker'})" for claim in differing)
    return Verdict(activity, source, reason, overruled, min(deadlines, default=None))


def _claims(evidence: Evidence, now: float) -> tuple[list[_Claim], list[float]]:
    """What each source says, strongest first, and the times at which that changes by itself."""
    status, hook, title, screen = evidence.status, evidence.hook, evidence.title, evidence.screen
    claims, deadlines = [], []
    if dialog := evidence.sight.dialog:
        answered = status.at if status.activity not in (None, "blocked") else NEVER
        stale = evidence.dialog_at < answered <= now < answered + REDRAW_ALLOWANCE
        deadlines += [answered + REDRAW_ALLOWANCE] * stale
        reason = f"the screen shows the dialog {dialog.name!r}"
        claims.append(_Claim("blocked", "screen", reason, "about to be taken down" if stale else None))
    if status.activity:
        claims.append(_Claim(status.activity, "status", f"the status report says {_said(status)}"))
    if hook.activity:
        outdated = hook.at <= status.at or (title.activity is not None and hook.at < title.at)
        claims.append(
            _Claim(hook.activity, "hook", f"a hook says {_said(hook)}", "older" if outdated else None)
        )
    if title.activity:
        reason = f"the title {title.detail!r} means {title.activity}"
        claims.append(_Claim(title.activity, "title", reason, "older" if title.at < status.at else None))
    if screen.activity is None and now < screen.at + BLINK_ALLOWANCE:
        deadlines.append(screen.at + BLINK_ALLOWANCE)
        screen = evidence.last_known
    if screen.activity:
        claims.append(_Claim(screen.activity, "screen", f"a screen rule says {screen.activity}"))
    return claims, deadlines


def _said(said: Said) -> str:
    return f"{said.activity}: {said.detail}" if said.detail else str(said.activity)
