"""Refuse arrays that no detector could use."""

import numpy as np

from osrbench.contracts.features import HEAD, Features
from osrbench.errors import OsrbenchError


def well_formed(features: Features, count: int, name: str) -> Features:
    for space, array in features.arrays.items():
        if space not in HEAD and (array.ndim != 2 or len(array) != count):
            raise OsrbenchError(f"{name} gave {space} of shape {array.shape} for {count} images.")
        if not np.isfinite(array).all():
            raise OsrbenchError(f"{name} gave NaN or infinite {space}.")
    return features


def valid_features(features: Features, count: int, name: str) -> Features:
    """Refuse an embedder's output before it is cached or scored."""
    if "logits" in features.arrays and not set(HEAD) <= set(features.arrays):
        raise OsrbenchError(f"{name} gave logits without head_weight and head_bias.")
    return well_formed(features, count, name)
