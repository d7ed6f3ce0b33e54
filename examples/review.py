"""Claude Code does a task in a worktree, and Codex reviews it until it passes. Usage: review.py TASK"""

import sys

import hutch

WRITER = ["claude", "--permission-mode", "acceptEdits"]
REVIEW = """Review this change, which was made for the task: {task}
If it can be merged, make your last line the one word APPROVED. Otherwise say what must change.

{diff}"""


def main(task: str) -> int:
    with (
        hutch.run(WRITER, worktree=True, trust=True, on_request="deny", owned=True) as writer,
        # On this lane Codex can only read, and whatever more it asks for is refused.
        hutch.run(["codex"], lane="rpc", cwd=writer.record().cwd, on_request="deny", owned=True) as reviewer,
    ):
        prompt = task
        for _ in range(3):
            print("Writer:", writer.send(prompt).result(timeout=1800))
            review = reviewer.send(REVIEW.format(task=task, diff=writer.diff())).result(timeout=600)
            print("Reviewer:", review)
            if review.strip().rpartition("\n")[2] == "APPROVED":
                print(f"Approved. `hutch diff {writer.name}` shows the change.")
                return 0
            prompt = f"Deal with this review of your change:\n\n{review}"
    print(f"Not approved. `hutch resume {writer.name}` brings the writer back.")
    return 1


sys.exit(main(sys.argv[1]))
