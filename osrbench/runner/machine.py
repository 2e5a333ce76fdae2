"""The device of a run."""

import os
import platform
import re
from pathlib import Path

lazy import torch

from osrbench.contracts.plugin import Context
from osrbench.errors import OsrbenchError
from osrbench.records.provenance import libraries
from osrbench.storage import cache
from osrbench.storage.hashing import digest, file_digest


def _has_kernels(card: tuple[int, int]) -> bool:
    """Binaries (sm) run on later cards of their generation, and PTX (compute) on all later ones.

    Those that end in "a" run on their own card alone. A build for AMD lists neither kind.
    """
    built = re.findall(r"(sm|compute)_(\d+)(\d)(a?)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(
        (int(major), int(minor)) == card
        if specific
        else (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor, specific in built
    )


def _probe() -> dict[str, bool | None]:
    """The devices, best first, and whether each has native bfloat16. None if it lacks kernels."""
    gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    cards = {f"cuda:{i}": torch.cuda.get_device_capability(i) for i in gpus}
    devices = {name: card[0] >= 8 if _has_kernels(card) else None for name, card in cards.items()}
    if torch.backends.mps.is_available():
        devices["mps"] = False
    return devices | {"cpu": torch.cpu._is_avx512_bf16_supported()}


def _devices() -> dict[str, bool | None]:
    """Cached, so that a run which needs no torch imports none."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    key = digest(
        file_digest(Path(__file__)),
        libraries(),
        platform.node(),
        boot.read_text() if boot.exists() else None,
        os.environ.get("CUDA_VISIBLE_DEVICES"),
        sorted(path.name for path in Path("/dev").glob("nvidia[0-9]*")),
    )
    return cache.value("machine", key, _probe)


def choose_context(device: str = "auto", seed: int = 0) -> Context:
    devices, wanted = _devices(), device.lower()
    named = [name for name in devices if wanted in ("auto", name, name.partition(":")[0])]
    for name in named:
        if (bfloat16 := devices[name]) is not None:
            return Context(seed, name, bfloat16)
    usable = " or ".join(name for name in devices if devices[name] is not None)
    if named:
        raise OsrbenchError(
            f"This build of torch has no kernels for the card {named[0]}. Install one that has, "
            f"or use {usable}."
        )
    raise OsrbenchError(f"There is no device {device!r} here. Use {usable}.")
