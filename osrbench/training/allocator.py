"""Let a network's layers reuse each other's memory."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
MEGABYTE = 1 << 20


def keep_freed_memory() -> None:
    """glibc hands freed tensors back to the kernel, and faulting them in again slows a CNN by 20%.

    With these limits it keeps up to 512 MB. Arrays over 32 MB still go back at once.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * MEGABYTE)
        mallopt(M_TRIM_THRESHOLD, 512 * MEGABYTE)
