"""An ACP agent that answers at once.

A prompt that is a number asks for that many chunks, and `think N` for that many thoughts, each of which is
an event of its own. Any other is sent back, signed.
"""

import json
import os
import sys
from typing import Any

COMMAND = (sys.executable, "-I", "-S", __file__)
_SESSION = "bench"


def chunks(count: int) -> list[str]:
    return [f"{number:07} " for number in range(count)]


def signed(prompt: str, session_id: str) -> str:
    return f"{session_id} got {prompt}"


def _line(**members: Any) -> str:
    return json.dumps({"jsonrpc": "2.0", **members}) + "\n"


def _answer(method: str, params: Any) -> dict[str, Any]:
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    if method != "session/prompt":
        return {"sessionId": _SESSION}
    asked = params["prompt"][0]["text"]
    prompt = asked.removeprefix("think ")
    kind = "agent_message_chunk" if prompt == asked else "agent_thought_chunk"
    update = {"sessionUpdate": kind, "content": {"type": "text", "text": "@"}}
    # Encoded once, or this program would be the slowest part of the flood.
    before, after = _line(method="session/update", params={"sessionId": _SESSION, "update": update}).split(
        "@"
    )
    texts = chunks(int(prompt)) if prompt.isdigit() else [signed(prompt, os.environ["HUTCH_SESSION"])]
    sys.stdout.write("".join(before + text + after for text in texts))
    return {"stopReason": "end_turn"}


def main() -> None:
    for message in map(json.loads, sys.stdin):
        if "method" in message and "id" in message:
            sys.stdout.write(
                _line(id=message["id"], result=_answer(message["method"], message.get("params")))
            )
            sys.stdout.flush()


if __name__ == "__main__":
    main()
