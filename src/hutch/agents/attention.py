"""From evidence and the time to a state: one pure function, `judge`.

Strongest first: a dialog that is visibly up, status reports, hooks, the title, screen rules. Hooks miss
Esc and denial, and a title can be left over, so weaker evidence counts only if nothing stronger has been
said since, and a hook gives way to a title that changed after it.
"""

from msgspec import Struct

from hutch.agents import sight
from hutch.agents.card import Activity, Card
from hutch.agents.sight import Sight
from hutch.model.status import Status

START_ALLOWANCE = 30.0  # opencode has taken 15 s to show its prompt
REDRAW_ALLOWANCE = 1.0  # an agent reports that it has its answer before it takes the dialog down
BLINK_ALLOWANCE = 1.0  # a screen that shows nothing known may be in the middle of a redraw

NEVER = float("-inf")


class Said(Struct, frozen=True):
    """What one source last said, and since when."""

    activity: Activity | None = None
    at: float = NEVER
    detail: str = ""


class Evidence(Struct, kw_only=True):
    """All that has been observed of one program. Times are seconds on any one clock."""

    card: Card | None
    started: float
    status: Said = Said()
    record: Status | None = None  # the status record that speaks for the program
    hook: Said = Said()
    title: Said = Said()
    screen: Said = Said()
    last_known: Said = Said()  # the screen, before it last showed nothing known
    sight: Sight = Sight()
    dialog_at: float = NEVER
    ready: bool = False  # it has been at its prompt, or at work

    def saw_statuses(self, records: tuple[Status, ...], now: float) -> None:
        record = _speaker(records)
        if record != self.record:
            activity = record.state if record else None
            at = self.status.at if activity == self.status.activity != "blocked" else now
            self.record, self.status = record, Said(activity, at, (record and record.message) or "")

    def heard(self, activity: Activity, event: str, now: float) -> None:
        self.hook = Said(activity, now, event)

    def saw_screen(self, title: str, seen: Sight, now: float) -> None:
        assert self.card is not None
        if (activity := sight.activity_in(self.card.title, title)) != self.title.activity:
            self.title = Said(activity, now, title)
        if seen.activity != self.screen.activity:
            self.last_known, self.screen = self.screen, Said(seen.activity, now)
        if seen.dialog and not (
            self.sight.dialog and self.sight.dialog.fingerprint == seen.dialog.fingerprint
        ):
            self.dialog_at = now
        self.sight = seen


def _speaker(records: tuple[Status, ...]) -> Status | None:
    """Any blocked record, since start-up dialogs have ids of their own; else the root; else the busiest."""
    for wanted in (lambda r: r.state == "blocked", lambda r: not r.id, lambda r: r.state == "working"):
        if found := [record for record in records if wanted(record)]:
            return found[-1]
    return records[-1] if records else None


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


def judge(evidence: Evidence, now: float) -> Verdict:
    claims, deadlines = _claims(evidence, now)
    if standing := [claim for claim in claims if not claim.void]:
        winner = standing[0]
        overruled = tuple(
            f"{claim.reason} ({claim.void or 'weaker'})"
            for claim in claims
            if claim is not winner and claim.activity != winner.activity
        )
        return Verdict(winner.activity, winner.source, winner.reason, overruled, min(deadlines, default=None))
    if evidence.card is None:
        return Verdict("running", "process", "the program reports no status, and no card describes it")
    if not evidence.ready and now < evidence.started + START_ALLOWANCE:
        until = evidence.started + START_ALLOWANCE
        return Verdict("starting", "process", "the agent has shown nothing yet", until=until)
    reason = "no status report, hook, title or screen rule says anything"
    return Verdict("unknown", "process", reason, until=min(deadlines, default=None))


class _Claim(Struct, frozen=True):
    activity: str
    source: str
    reason: str
    void: str | None = None  # why it does not count


def _claims(evidence: Evidence, now: float) -> tuple[list[_Claim], list[float]]:
    """What each source says, strongest first, and the times at which that changes by itself."""
    status, hook, title, screen = evidence.status, evidence.hook, evidence.title, evidence.screen
    claims, deadlines = [], []
    if dialog := evidence.sight.dialog:
        answers = (said.at for said in (status, hook, title) if said.activity not in (None, "blocked"))
        answered = max((at for at in answers if at > evidence.dialog_at), default=NEVER)
        stale = now < answered + REDRAW_ALLOWANCE and status.activity != "blocked"
        deadlines += [answered + REDRAW_ALLOWANCE] * stale
        reason = f"the screen shows the dialog {dialog.name!r}"
        claims.append(_Claim("blocked", "screen", reason, "about to be taken down" if stale else None))
    if status.activity:
        detail = f": {status.detail}" if status.detail else ""
        claims.append(_Claim(status.activity, "status", f"the status report says {status.activity}{detail}"))
    if hook.activity:
        outdated = hook.at <= status.at or (title.activity is not None and hook.at < title.at)
        reason = f"the hook {hook.detail} means {hook.activity}"
        claims.append(_Claim(hook.activity, "hook", reason, "older" if outdated else None))
    if title.activity:
        reason = f"the title {title.detail!r} means {title.activity}"
        claims.append(_Claim(title.activity, "title", reason, "older" if title.at < status.at else None))
    if screen.activity is None and now < screen.at + BLINK_ALLOWANCE:
        deadlines.append(screen.at + BLINK_ALLOWANCE)
        screen = evidence.last_known
    if screen.activity:
        claims.append(_Claim(screen.activity, "screen", f"a screen rule says {screen.activity}"))
    return claims, deadlines
