"""numpy, loaded on first use, since `osrbench list` imports every plugin's module."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    import numpy as np
else:
    np = lazy_loader.load("numpy")

__all__ = ["np"]
