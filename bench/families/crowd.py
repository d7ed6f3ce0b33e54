"""200 sessions prompted at once from one asyncio program.

No two prompts are alike, and each agent signs its reply. So a reply that went to the wrong session, turn or
task is seen, whether it came as a turn's result or on the one stream of events.
"""

import asyncio
import contextlib
import os
import time
from collections import Counter
from collections.abc import Iterator

from bench import instant_agent
from bench.lab import Lab
from bench.report import Row
from hutch import HutchError, aio

_CROWD = 200
_PATIENCE = 60  # seconds, after which a reply counts as lost

Reply = tuple[str, int, str | None]  # the session's id, the turn's id, and the text


def _prompt(session: aio.Session, number: int) -> str:
    return f"prompt {number} for {session.name}"


async def _start(lab: Lab) -> list[aio.Session]:
    cores = asyncio.Semaphore(len(os.sched_getaffinity(0)))

    async def start(number: int) -> aio.Session:
        async with cores:
            return await aio.run(instant_agent.COMMAND, name=f"s{number}", lane="acp", cwd=lab.directory)

    return await asyncio.gather(*map(start, range(_CROWD)))


async def _converse(session: aio.Session, turns: int, results: Counter[Reply]) -> None:
    with contextlib.suppress(HutchError):  # the replies that are then missing are counted
        for number in range(1, turns + 1):
            turn = await session.send(_prompt(session, number), timeout=_PATIENCE)
            reply = await turn.result(_PATIENCE)
            results[session.id, turn.id, reply] += 1


async def _follow(count: int, streamed: Counter[Reply]) -> None:
    async for session, event in aio.events(after={}):
        if event.turn and event.turn.finished:
            streamed[session.id, event.turn.id, event.turn.reply] += 1
            if streamed.total() == count:
                return


async def _drive(lab: Lab) -> Row:
    sessions, turns = await _start(lab), lab.rounds(25, quick=3)
    expected = Counter[Reply](
        (session.id, number, instant_agent.signed(_prompt(session, number), session.id))
        for session in sessions
        for number in range(1, turns + 1)
    )
    results, streamed = Counter[Reply](), Counter[Reply]()
    started = time.perf_counter()
    following = asyncio.create_task(_follow(len(expected), streamed))
    await asyncio.gather(*(_converse(session, turns, results) for session in sessions))
    seconds = time.perf_counter() - started
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(following, _PATIENCE)

    faults = sum(max((expected - got).total(), (got - expected).total()) for got in (results, streamed))
    rate = results.total() / seconds
    detail = f"{len(expected):,} replies, each checked as a result and as an event; {rate:.0f} a second"
    return Row(f"Replies lost or misrouted, {_CROWD} sessions from asyncio", faults, 0, "", detail)


def measure(lab: Lab) -> Iterator[Row]:
    yield asyncio.run(_drive(lab))
