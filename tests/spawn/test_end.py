"""How a spawned program and its group end."""

import asyncio
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import hutch
import hutch.aio
from hutch.system import host
from tests.core.support import raises
from tests.support import PATIENCE, alive, eventually, python

# Each prints the pid of a background job.
FAMILY = ["sh", "-c", "sleep 600 & echo $!; wait"]
LEAVES_A_JOB = ["sh", "-c", "sleep 600 & echo $!; exit 7"]
PIPES = {"stdin": "pipe", "stdout": "pipe"}


def on_sigint(action):
    return python(
        f"import os, signal, time\nsignal.signal(2, lambda *_: {action})\nos.write(1, b'ready\\n')\n"
        "while True: time.sleep(0.01)"
    )


def test_leaving_the_block_ends_the_group(spawn):
    with pytest.raises(KeyError), spawn(FAMILY, **PIPES) as process:
        job = int(process.stdout.readline())
        assert os.getpgid(job) == process.pid
        process.stdin.write(b"never read")
        raise KeyError
    assert process.status == -signal.SIGKILL
    assert not alive(job)


def test_terminate_kills_at_once_and_can_be_repeated(spawn):
    with spawn(FAMILY, **PIPES) as process:
        job = int(process.stdout.readline())
        assert process.terminate() == -signal.SIGKILL
        assert not alive(job)
        assert process.terminate() == process.interrupt() == process.wait(0) == -signal.SIGKILL


def test_a_natural_exit_frees_the_pipes_with_nobody_waiting(spawn):
    with spawn(LEAVES_A_JOB, **PIPES) as process:
        job = int(process.stdout.read())
        assert process.wait(PATIENCE) == 7
        assert not alive(job)


def test_nothing_is_left_even_without_a_block(spawn):
    pid = spawn(["true"]).pid
    eventually(lambda: pid not in host.children(), "the reaping")


def test_the_group_is_signalled_only_while_its_leader_is_unreaped(spawn, monkeypatch):
    def killpg(group, number):
        unreaped.append(os.path.exists(f"/proc/{group}"))
        real(group, number)

    unreaped, real = [], os.killpg
    monkeypatch.setattr(os, "killpg", killpg)
    with spawn(LEAVES_A_JOB, stdout="null") as process:
        assert process.wait(PATIENCE) == process.interrupt() == 7
    assert unreaped == [True]


def test_a_leader_reaped_by_the_host_is_reported_and_not_signalled(spawn, monkeypatch):
    reaped, real, signalled = threading.Event(), host.wait_for_exit, []
    monkeypatch.setattr(host, "wait_for_exit", lambda pid: reaped.wait(PATIENCE) and real(pid))
    monkeypatch.setattr(os, "killpg", lambda *call: signalled.append(call))
    process = spawn(["false"])
    os.waitpid(process.pid, 0)
    reaped.set()
    for call in (process.wait, process.terminate):
        with raises("wrong_state"):
            call()
    assert (process.status, signalled) == (None, [])


def test_a_member_that_cannot_be_killed_is_named(spawn, monkeypatch):
    def forbidden(group, number):
        raise PermissionError

    monkeypatch.setattr(os, "killpg", forbidden)
    monkeypatch.setattr("hutch.process.child_group.KILL_WAIT", 0)
    with raises("survivors") as caught, spawn(LEAVES_A_JOB, **PIPES) as process:
        job = int(process.stdout.readline())
    os.kill(job, signal.SIGKILL)
    assert str(job) in caught.value.message


def test_a_wait_that_times_out_kills_nothing(spawn):
    with spawn(["cat"], **PIPES) as process:
        for timeout in (0, 0.01):
            with raises("timeout"):
                process.wait(timeout)
        for call in (process.wait, process.interrupt):
            for bad in (-1, float("nan"), "1"):
                with raises("usage"):
                    call(bad)
        assert process.status is None
        process.stdin.close()
        assert process.wait(PATIENCE) == 0


def test_interrupt_lets_the_program_finish_even_if_it_is_stopped(spawn):
    with spawn(on_sigint("exit(5)"), **PIPES) as process:
        process.stdout.readline()
        os.kill(process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        assert process.interrupt(PATIENCE) == 5


def test_interrupt_kills_a_program_that_goes_on(spawn):
    with spawn(on_sigint("None"), **PIPES) as process:
        process.stdout.readline()
        assert process.interrupt(0.05) == -signal.SIGKILL


def test_a_descendant_outside_the_group_cannot_hold_up_the_block(spawn):
    code = "import os, time\nif not os.fork(): os.setsid(); print(os.getpid())\ntime.sleep(600)"
    with spawn(python(code), **PIPES) as process:
        escaped = int(process.stdout.readline())
        if isinstance(process, hutch.Process):
            os.set_blocking(process.stdin.fileno(), False)
            os.write(process.stdin.fileno(), bytes(1 << 21))
            os.set_blocking(process.stdin.fileno(), True)
            process.stdin.write(b"more than the pipe holds")
        else:
            process.stdin.write(bytes(1 << 21))
    assert alive(escaped)
    os.kill(escaped, signal.SIGKILL)


def test_many_threads_at_once():
    def one(number):
        with hutch.spawn(["sh", "-c", f"cat; exit {number}"], **PIPES) as process:
            process.stdin.write(b"%d" % number)
            process.stdin.close()
            return int(process.stdout.read()), process.wait(PATIENCE)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(one, range(40))) == [(number, number) for number in range(40)]
        with hutch.spawn(["sleep", "600"]) as shared:
            calls = [pool.submit(call) for call in [shared.wait] * 4 + [shared.terminate] * 4]
            assert {call.result(PATIENCE) for call in calls} == {-signal.SIGKILL}


async def cancelled(call, passes=1):
    """Cancel `call` after that many passes of the loop. Returns its result, if it had one by then."""
    task = asyncio.create_task(call)
    for _ in range(passes):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    return None if task.cancelled() else task.result()


def test_a_cancelled_wait_kills_nothing():
    async def main():
        async with await hutch.aio.spawn(["cat"], **PIPES) as process:
            assert await cancelled(process.wait()) is None
            process.stdin.close()
            assert await process.wait(PATIENCE) == 0

    asyncio.run(main())


def test_a_spawn_cancelled_at_any_point_leaves_nothing():
    async def main():
        passes, before = 1, set(host.children())
        while not (process := await cancelled(hutch.aio.spawn(FAMILY, stderr="pipe", **PIPES), passes)):
            assert set(host.children()) <= before
            passes += 1
        async with process:
            assert passes > 3

    asyncio.run(main())


def test_a_process_may_outlive_its_loop():
    process = asyncio.run(hutch.aio.spawn(["sleep", "600"]))
    os.kill(process.pid, signal.SIGKILL)
    eventually(lambda: not os.path.exists(process.cwd), "the clean-up")
