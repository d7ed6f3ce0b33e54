"""An agent's task with nobody there. Usage: ci_job.py TASK CHECK [ARG...] > change.patch

The log goes to standard error. The patch is printed only if the agent finished and CHECK then passed.
"""

import sys

import hutch

AGENT = ["claude", "--permission-mode", "acceptEdits"]


def main(task: str, check: list[str]) -> None:
    # `fail` ends the turn if the agent asks for more than edits. `owned` ends it if the job is killed.
    with hutch.run(AGENT, lane="acp", worktree=True, on_request="fail", owned=True) as agent:
        turn = agent.send(task)
        for text in turn.stream(timeout=1800):
            print(text, end="", file=sys.stderr, flush=True)
        turn.result()  # raises unless the turn was done
        print(f"\n{agent.record().usage}", file=sys.stderr)

        checked = agent.exec(check, timeout=600)  # the agent's word that it passes is no evidence
        sys.stderr.buffer.write(checked.stdout + checked.stderr)
        if checked.status != 0:
            sys.exit(f"The check failed with status {checked.status}.")
        sys.stdout.buffer.write(agent.diff(binary=True).encode(errors="surrogateescape"))


try:
    main(sys.argv[1], sys.argv[2:])
except hutch.HutchError as error:
    sys.exit(f"{error.message}\n{error.hint}")
