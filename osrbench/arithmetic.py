"""Make torch compute what it was asked to, whatever its global settings are."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

lazy import torch
lazy from torch.nn.attention import SDPBackend, sdpa_kernel


@contextmanager
def _set(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def exact_float32() -> Iterator[None]:
    """No TF32, which keeps 10 of float32's 23 bits and is CUDA's default for convolutions."""
    backends: Any = torch.backends
    operations = (backends.cuda.matmul, backends.cudnn.conv)
    with ExitStack() as stack:
        for operation in (*operations, backends.mkldnn.matmul, backends.mkldnn.conv):
            stack.enter_context(_set(operation, "fp32_precision", "ieee"))
        # Choosing kernels by timing them would give other roundings from run to run.
        stack.enter_context(_set(backends.cudnn, "benchmark", False))
        yield


@contextmanager
def repeatable_gradients(device: str) -> Iterator[None]:
    """CUDA's quickest kernels, fused attention among them, add up gradients in no fixed order."""
    with ExitStack() as stack:
        if device.startswith("cuda"):
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))
            stack.enter_context(_set(torch.backends.cudnn, "deterministic", True))
            if not torch.are_deterministic_algorithms_enabled():
                torch.use_deterministic_algorithms(True, warn_only=True)
                stack.callback(torch.use_deterministic_algorithms, False)
        yield
