"""The device and libraries of a run."""

import os
import platform
from pathlib import Path

lazy import torch

from osrbench.contracts.plugin import Context
from osrbench.errors import OsrbenchError
from osrbench.records.provenance import libraries
from osrbench.runner.allocator import keep_freed_memory
from osrbench.storage import cache
from osrbench.storage.hashing import digest


def _probe() -> dict[str, bool]:
    """The devices, best first, and whether each has native bfloat16."""
    gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    devices = {f"cuda:{i}": torch.cuda.get_device_capability(i)[0] >= 8 for i in gpus}
    if torch.backends.mps.is_available():
        devices["mps"] = False
    return devices | {"cpu": torch.cpu._is_avx512_bf16_supported()}


def _devices() -> dict[str, bool]:
    """Cached, so that a run which needs no torch imports none."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    key = digest(
        libraries(),
        platform.node(),
        boot.read_text() if boot.exists() else None,
        os.environ.get("CUDA_VISIBLE_DEVICES"),
        sorted(path.name for path in Path("/dev").glob("nvidia[0-9]*")),
    )
    return cache.value("machine", key, _probe)


def choose_context(device: str = "auto", seed: int = 0) -> Context:
    keep_freed_memory()
    devices = _devices()
    name = {"auto": next(iter(devices)), "cuda": "cuda:0"}.get(device.lower(), device.lower())
    if name not in devices:
        raise OsrbenchError(f"There is no device {device!r} here. Use {' or '.join(devices)}.")
    return Context(seed, name, devices[name])
