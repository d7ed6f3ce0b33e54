"""What Linux knows about a process and the machine."""

import os
import time
from pathlib import Path


def _fields(path: str | Path) -> dict[str, str]:
    pairs = (line.partition(":") for line in Path(path).read_text().splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def _mib(path: str, *keys: str) -> float:
    fields = _fields(path)
    return sum(int(fields[key].removesuffix("kB")) for key in keys) / 1024


def cpu_seconds(pid: int) -> float:
    """From the clock that `clock_getcpuclockid` names: /proc/PID/stat counts in steps of 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)


def private_mib(pid: int) -> float:
    return _mib(f"/proc/{pid}/smaps_rollup", "Private_Clean", "Private_Dirty")


def anonymous_mib(pid: int) -> float:
    """Unlike private memory, it does not change when another process maps the same library."""
    return _mib(f"/proc/{pid}/status", "RssAnon")


def rss_mib(pid: int) -> float:
    return _mib(f"/proc/{pid}/smaps_rollup", "Rss")


def peak_rss_mib(pid: int) -> float:
    return _mib(f"/proc/{pid}/status", "VmHWM")


def context_switches(pid: int) -> int:
    threads = [_fields(task / "status") for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(
        int(each[f"{kind}_ctxt_switches"]) for each in threads for kind in ("voluntary", "nonvoluntary")
    )


def cpu_model() -> str:
    return _fields("/proc/cpuinfo").get("model name", "Unnamed processor")


def memory_gib() -> float:
    return _mib("/proc/meminfo", "MemTotal") / 1024


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def bytes_read() -> int:
    """By this process, so far."""
    return int(_fields("/proc/self/io")["rchar"])
