"""An ACP agent that answers at once. A prompt is the number of chunks that it is to send."""

import json
import sys
from typing import Any

_SESSION = "bench"


def chunks(count: int) -> list[str]:
    return [f"{number:07} " for number in range(count)]


def _line(**members: Any) -> str:
    return json.dumps({"jsonrpc": "2.0", **members}) + "\n"


def _answer(method: str, params: Any) -> dict[str, Any]:
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    if method != "session/prompt":
        return {"sessionId": _SESSION}
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "@"}}
    # Encoded once, or this program would be the slowest part of the flood.
    before, after = _line(method="session/update", params={"sessionId": _SESSION, "update": update}).split(
        "@"
    )
    sys.stdout.write("".join(before + text + after for text in chunks(int(params["prompt"][0]["text"]))))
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
