"""Keeps the memory of one fit's matrices for the next fit."""

from functools import cache

import numpy as np

LARGEST_REUSED = 30 * 2**20
"""In bytes. glibc adapts to blocks of up to 32 MiB."""


@cache
def reuse_freed_memory() -> None:
    """Have the allocator keep freed matrices, so that their pages need not be mapped in again.

    glibc returns memory to the system once twice the largest block that it has yet freed lies
    unused (see `M_MMAP_THRESHOLD` in mallopt(3)). With kernels of a few megabytes, that happens
    after nearly every fit, and costs a quarter of its time. So one larger block is freed first. It
    is never touched, and so costs nothing, also under other allocators.
    """
    np.empty(LARGEST_REUSED, np.uint8)
