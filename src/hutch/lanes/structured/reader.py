"""Passes an agent's JSON messages to its lane, by a card's `reading` rules. One for each turn."""

from typing import Any

from hutch.agents import messages
from hutch.agents.messages import dig, is_id
from hutch.agents.protocols import Reading
from hutch.lanes.base import Outcome
from hutch.lanes.structured.base import StructuredLane
from hutch.model.records import Usage


class Reader:
    def __init__(self, lane: StructuredLane, rules: Reading) -> None:
        self._lane, self._rules = lane, rules
        self._streamed = self._named = False
        self.outcome: Outcome | None = None

    def take(self, message: Any, last: bool = False) -> Any:
        """What no rule is about goes to the journal as it is. Returns a tool's input, if it starts one.

        `last` says that the turn ends with this message.
        """
        lane, rules = self._lane, self._rules
        if not self._named and is_id(conversation := messages.value(message, rules.conversation)):
            self._named = True
            lane.set_conversation(conversation)
        if (piece := messages.text(messages.value(message, rules.text))) is not None:
            self._streamed = True
            lane.say(piece)
            if not (last or self.ending(message)):  # an ending may carry text too
                return None
        if tool := next((rule for rule in rules.tools if messages.meets(message, rule.where)), None):
            lane.end_message()
            lane.tool(messages.text(dig(message, tool.name)), dig(message, tool.input))
            return dig(message, tool.input)
        if (whole := messages.text(messages.value(message, rules.message))) is not None:
            lane.say("" if self._streamed else whole)
            lane.end_message()
            self._streamed = False
        if (rule := rules.usage) and messages.meets(message, rule.where):
            tokens = (
                messages.count(message, paths) for paths in (rule.input, rule.cached_input, rule.output)
            )
            lane.count(Usage(*tokens, messages.total(message, rule.cost_usd)), rule.totals)  # type: ignore[call-arg]
        ending = self.ending(message)
        self.outcome = ending or self.outcome
        if whole is None or ending or last:
            lane.event("raw", data=message)
        return None

    def ending(self, message: Any) -> Outcome | None:
        rules = self._rules
        if messages.meets(message, rules.interrupted):
            return Outcome("interrupted")
        if rules.failed and messages.meets(message, rules.failed.where):
            said = messages.text(dig(message, rules.failed.value)) or "the agent reported a failure"
            kind = dig(message, rules.error_kind) if rules.error_kind else None
            return Outcome("failed", error=self._lane.error(said, None if kind is None else str(kind)))
        return Outcome("done") if messages.meets(message, rules.done) else None
