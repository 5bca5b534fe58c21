"""How much more memory this process may take."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")

# By controller, as cgroup versions 2 and 1 name them: the limit, the use, and the part of the use
# that is cached files, which the kernel gives back.
_ACCOUNTS = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def free_bytes(device: Any = None) -> int:
    """On a GPU, what is left of JAX's share. Otherwise, the room under the tightest limit."""
    stats = (device and device.memory_stats()) or {}
    if "bytes_limit" in stats:
        return stats["bytes_limit"] - stats["bytes_in_use"]
    return max(0, min([psutil.virtual_memory().available, *_under_ulimits(), *_under_cgroups()]))


def _under_ulimits() -> Iterator[int]:
    if psutil.LINUX:  # Other systems do not enforce them.
        process = psutil.Process()
        used = process.memory_info()
        for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken


def _under_cgroups() -> Iterator[int]:
    """Containers and Slurm set these. A limit on any of a group's ancestors holds too."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for each in (group, *group.parents) if controller in _ACCOUNTS else ():
            with contextlib.suppress(OSError, ValueError):  # No such account, or "max".
                yield _room_in(_GROUPS / controller / each, *_ACCOUNTS[controller])


def _room_in(folder: Path, limit: str, use: str, cached: str) -> int:
    stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
    taken = int((folder / use).read_text()) - int(stats.get(cached, 0))
    return int((folder / limit).read_text()) - taken
