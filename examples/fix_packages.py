"""Fix all that is in packages/, 8 at a time, each on a branch. Usage: fix_packages.py DOLLARS TASK"""

import asyncio
import sys
from math import inf
from pathlib import Path

from hutch import HutchError, aio


async def decide(request: aio.Request, root: Path) -> None:
    """Allow edits inside the package, and `make check`. Refuse all else, such as a tool that is new."""
    match request.tool, request.input:
        case "Edit" | "Write", {"file_path": str(path)} if (root / path).resolve().is_relative_to(root):
            await request.approve()
        case "Bash", {"command": "make check"}:
            await request.approve()
        case _:
            await request.deny()  # with no message, which on this lane would begin another turn


async def fix(agent: aio.Session, task: str) -> tuple[str, float | None]:
    root = Path((await agent.record()).cwd).resolve()
    for pause in (1, 10, 60, 300, None):
        turn = await agent.send(task)
        turn = await turn.wait(timeout=1800, on_request=lambda request: decide(request, root))
        if not (pause and turn.error and turn.error.code == "rate_limit"):
            break
        await asyncio.sleep(turn.error.retry_in or pause)
    cost = None if turn.usage.cost_usd is None else (await agent.record()).usage.cost_usd
    if turn.status != "done":
        return turn.error.code if turn.error else turn.status, cost
    check = await agent.exec(["sh", "-c", "make check && git add . && git commit -m Fix"], timeout=600)
    return "fixed" if check.status == 0 else "not fixed", cost


async def main(limit: float, task: str) -> int:
    todo, spent, failures = sorted(Path("packages").glob("*/")), 0.0, 0

    async def work() -> None:
        nonlocal spent, failures
        while todo and spent < limit:  # those under way finish, so the limit can be passed by their cost
            package, agent = todo.pop(0), None
            try:
                agent = await aio.run(["claude"], lane="acp", cwd=package, worktree=True, owned=True)
                async with agent:
                    outcome, cost = await fix(agent, task)
            except HutchError as error:
                outcome, cost = error.message, None if agent else 0
            spent += inf if cost is None else cost  # unknown is not free: start no more
            failures += outcome != "fixed"
            print(f"{package.name}: {outcome}")

    await asyncio.gather(*(work() for _ in range(8)))
    print(f"{failures} failed, {len(todo)} not started, cost", f"${spent:.2f}" if spent < inf else "unknown")
    return 1 if failures or todo else 0


sys.exit(asyncio.run(main(float(sys.argv[1]), sys.argv[2])))
