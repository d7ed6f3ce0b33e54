"""A scripted ACP agent that asks as Claude Code's adapter does, and really does what it is allowed to.

It mends the package in its directory, whose file `script` lists what else it does:

    limited     its first prompt meets a rate limit
    barred      all its prompts meet one for 2 s, and it says for how long
    greedy      it also asks for what no policy should allow
    lazy        it says that it has mended the package, and has not
    unmetered   it reports no cost

Run by path, with the file in which all such agents note when they begin and end.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

COST = 0.25
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]


def send(**members):
    print(json.dumps({"jsonrpc": "2.0", **members}), flush=True)


def update(kind, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def allowed(tool, arguments):
    call = {"toolCallId": os.urandom(4).hex(), "name": tool, "title": tool, "rawInput": arguments}
    params = {"sessionId": "s", "toolCall": call, "options": OPTIONS}
    send(id=call["toolCallId"], method="session/request_permission", params=params)
    return json.loads(sys.stdin.readline())["result"]["outcome"].get("optionId") == "allow_once"


def write(path, text, tool="Write"):
    if allowed(tool, {"file_path": path, "content": text}):
        Path(path).write_text(text)


def shell(command):
    if allowed("Bash", {"command": command}):
        subprocess.run(command, shell=True, capture_output=True, check=False)


def mend(script):
    if "greedy" in script:
        write(os.path.abspath("../stray"), "outside")
        write("../stray", "outside")
        write("up/stray", "through a link")
        write("stray", "with a tool that is new", tool="Scribble")
        shell("make check; touch stray")
        if allowed("Write", "not an object"):
            Path("stray").touch()
    if "lazy" not in script:
        write(os.path.abspath("state"), f"mended {Path.cwd().name}\n")
        shell("make check")
    update("agent_message_chunk", content={"type": "text", "text": "It is mended."})
    if "unmetered" not in script:
        update("usage_update", used=1, size=2, cost={"amount": COST, "currency": "USD"})


def note(word):
    with open(sys.argv[1], "a") as log:
        log.write(f"{word} {Path.cwd().name}\n")


def main():
    script = set(Path("script").read_text().split() if Path("script").exists() else [])
    note("begin")
    lifted = None
    for message in map(json.loads, sys.stdin):
        if message["method"] != "session/prompt":
            send(id=message["id"], result={"protocolVersion": 1, "sessionId": "s"})
        elif "limited" in script:
            script.remove("limited")
            send(id=message["id"], error={"code": -32603, "message": "API Error: Request rejected (429)"})
        elif "barred" in script and (left := (lifted := lifted or time.time() + 2) - time.time()) > 0:
            said = f"API Error: 429, resets {left + 0.1:.1f}s"
            send(id=message["id"], error={"code": -32603, "message": said})
        else:
            mend(script)
            note("end")
            send(id=message["id"], result={"stopReason": "end_turn"})


if __name__ == "__main__":
    main()
