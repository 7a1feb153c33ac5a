"""How many cores a batch of text is worth."""

import os


def cores_for(lines: int, lines_per_core: int) -> int:
    if lines < 2 * lines_per_core:
        return 1
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(usable, lines // lines_per_core)
