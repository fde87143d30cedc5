"""How much of the machine is ours."""

import os


def usable_cores() -> int:
    """The cores that this process may run on, which inside a cluster job are not all of the node's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
