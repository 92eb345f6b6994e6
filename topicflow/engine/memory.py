"""The memory that a job may still allocate."""

from pathlib import Path

import psutil

CGROUP_LIMIT_FILE = Path("/sys/fs/cgroup/memory.max")


def get_available_memory() -> int:
    """Return the minimum, in bytes, of the machine's free memory and what a container or `ulimit -v` leaves."""
    process = psutil.Process()
    used = process.memory_info()
    bounds = [psutil.virtual_memory().available]
    if CGROUP_LIMIT_FILE.exists() and (cgroup_limit := CGROUP_LIMIT_FILE.read_text().strip()).isdigit():
        bounds.append(int(cgroup_limit) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (address_limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        bounds.append(address_limit - used.vms)
    return max(0, min(bounds))
