"""The open requests. The first answer to claim one wins, and its id is never used again."""

import os

from msgspec import Struct
from msgspec.structs import replace

from hutch.keeper.ledger import Ledger
from hutch.lanes.base import Lane, Question
from hutch.model.errors import HutchError
from hutch.model.records import Option, Request
from hutch.wire.methods import Settle

# `approve` never widens into "always".
_KINDS = {"approve": "allow_once", "deny": "reject_once"}


class Requests:
    class Kept(Struct):
        answered: set[str]
        prefix: str

    def __init__(self, ledger: Ledger, lane: Lane) -> None:
        self._ledger = ledger
        self._lane = lane
        self._claimed: set[str] = set()
        self._answered: set[str] = set()
        # Not guessable from the last one, so that an id meant for one session settles nothing in another.
        self._prefix = os.urandom(2).hex()

    def _find(self, request_id: str) -> Request | None:
        return next((each for each in self._ledger.record.requests if each.id == request_id), None)

    def _publish(self, request_id: str, question: Question) -> None:
        fields = {name: getattr(question, name) for name in question.__struct_fields__}
        request = Request(id=request_id, session=self._ledger.record.name, **fields)
        requests = {each.id: each for each in self._ledger.record.requests} | {request_id: request}
        self._ledger.describe(requests=list(requests.values()))
        self._ledger.add_event("request", request=request)
        self._ledger.restate()

    def open(self, question: Question) -> str:
        self._ledger.stored.last_request += 1
        request_id = f"r{self._ledger.stored.last_request}-{self._prefix}"
        self._publish(request_id, question)
        return request_id

    def change(self, request_id: str, question: Question) -> None:
        if self._find(request_id):
            self._publish(request_id, question)

    def close(self, request_id: str) -> None:
        if not self._find(request_id):
            return
        if request_id not in self._answered:
            self._ledger.add_event("answer", request_id=request_id, option=None, message=None)
        self._claimed.discard(request_id)
        self._answered.discard(request_id)
        self._ledger.describe(requests=[r for r in self._ledger.record.requests if r.id != request_id])

    def close_all(self) -> None:
        for request in self._ledger.record.requests:
            self.close(request.id)

    def rename(self, name: str) -> None:
        self._ledger.describe(requests=[replace(each, session=name) for each in self._ledger.record.requests])

    def unclaimed(self) -> list[Request]:
        """Those that still need somebody."""
        return [request for request in self._ledger.record.requests if request.id not in self._claimed]

    def reserve(self, request_id: str) -> None:
        self._claimed.add(request_id)

    def unclaim(self, request_id: str) -> None:
        self._claimed.discard(request_id)
        self._ledger.wake()

    def claim(self, answer: Settle) -> tuple[Request, Option]:
        request = self._find(answer.request)
        if request is None or request.id in self._claimed:
            raise HutchError(
                "wrong_state",
                f"{self._ledger.record.name} has no open request {answer.request[:80]!r}: "
                "it was answered, withdrawn or never made",
                "`hutch inbox` lists the open ones",
            )
        option = _choose(request, answer)
        self.reserve(request.id)
        return request, option

    async def settle(self, request: Request, option: Option, message: str | None) -> bool:
        """Give a claimed request its answer. Returns whether the agent got the message with it."""
        try:
            return await self._lane.settle(request.id, option, message)
        finally:
            self.unclaim(request.id)

    def answered(self, request_id: str, option: Option, message: str | None) -> None:
        self._answered.add(request_id)
        self._ledger.add_event("answer", request_id=request_id, option=option, message=message)


def _choose(request: Request, answer: Settle) -> Option:
    if answer.verb == "answer":
        wanted = (answer.choice or "").casefold()
        matches = [option for option in request.options if option.id == answer.choice]
        matches = matches or [option for option in request.options if option.label.casefold() == wanted]
    else:
        matches = [option for option in request.options if option.kind == _KINDS[answer.verb]]
    if matches:
        return matches[0]
    if not request.options:
        raise HutchError(
            "wrong_state",
            f"hutch does not know the keys that answer request {request.id}",
            f"answer it with `hutch attach {request.session}` or `hutch keys`",
        )
    offered = ", ".join(f"{option.id} ({option.label})" for option in request.options)
    if answer.verb == "answer":
        raise HutchError(
            "usage", f"request {request.id} has no choice {answer.choice!r}", f"it has: {offered}"
        )
    raise HutchError(
        "wrong_state",
        f"request {request.id} has nothing to {answer.verb}",
        f"use `hutch answer` with one of: {offered}",
    )
