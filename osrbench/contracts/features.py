"""What an embedder gives a detector."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy import torch

from osrbench.errors import OsrbenchError, suggest

HEAD = ("head_weight", "head_bias")


def _read_only(values: ArrayLike, floating: bool = True) -> np.ndarray:
    array = np.asarray(values)
    if floating and array.dtype != np.float64:
        array = array.astype(np.float32, copy=False)
    view = array.view()
    view.flags.writeable = False
    return view


def only_when_fitting(values: np.ndarray | None, name: str) -> np.ndarray:
    if values is None:
        raise OsrbenchError(f"Samples have {name} only while fitting or tuning, never when scored.")
    return values


class Network(NamedTuple):
    """The way back from some samples to the network that gave their features."""

    module: Callable[[], Any]
    inputs: Callable[[np.ndarray], Any]
    """What the module takes, for some of the `rows`."""
    rows: np.ndarray


class Features:
    """Read-only arrays with one row a sample, and the linear head that gave the logits.

    Further keyword arguments are named spaces, read back as `samples["name"]`.
    """

    def __init__(
        self,
        embeddings: ArrayLike,
        *,
        features: ArrayLike | None = None,
        logits: ArrayLike | None = None,
        head_weight: ArrayLike | None = None,
        head_bias: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        network: Network | None = None,
        **spaces: ArrayLike,
    ) -> None:
        given = {
            "embeddings": embeddings,
            "features": embeddings if features is None else features,
            "logits": logits,
            "head_weight": head_weight,
            "head_bias": head_bias,
            **spaces,
        }
        self.arrays: Mapping[str, np.ndarray] = {
            name: _read_only(values) for name, values in given.items() if values is not None
        }
        self._labels = None if labels is None else _read_only(labels, floating=False)
        self._groups = None if groups is None else _read_only(groups, floating=False)
        self._network = network

    def __len__(self) -> int:
        return len(self.embeddings)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.arrays:
            raise OsrbenchError(f"The features have no {name!r}. {suggest(name, self.arrays)}")
        return self.arrays[name]

    @property
    def embeddings(self) -> np.ndarray:
        """N x D: the metric space, or the one that the detector's `space` option names."""
        return self["embeddings"]

    @property
    def features(self) -> np.ndarray:
        """N x F: the input of the linear head."""
        return self["features"]

    @property
    def logits(self) -> np.ndarray:
        """N x C: features @ head_weight.T + head_bias."""
        return self["logits"]

    @property
    def head_weight(self) -> np.ndarray:
        """C x F."""
        return self["head_weight"]

    @property
    def head_bias(self) -> np.ndarray:
        """C."""
        return self["head_bias"]

    @property
    def labels(self) -> np.ndarray:
        """N class numbers, 0..C-1. Only while fitting or tuning."""
        return only_when_fitting(self._labels, "labels")

    @property
    def groups(self) -> np.ndarray:
        """N group numbers, such as patients. Only while fitting or tuning."""
        return only_when_fitting(self._groups, "groups")

    def module(self) -> Any:
        """A new float32 copy of the fitted network, from `inputs()` to the logits.

        It is in evaluation mode, and `head(body(x))`. `layers` names a few of its inner layers.
        """
        module = self._live().module()
        if module.head is None:  # the logits are a linear probe's
            module.head = torch.nn.utils.skip_init(torch.nn.Linear, *self.head_weight.T.shape)
            state = {name.removeprefix("head_"): torch.tensor(self[name]) for name in HEAD}
            module.head.load_state_dict(state)
            module.head.requires_grad_(False).to(module.std.device)
        return module

    def inputs(self) -> torch.Tensor:
        """N x 3 x S x S normalised images on the network's device. Ask a batch at a time."""
        return self._live().inputs(self._live().rows)

    def batches(self, count: int) -> list[Features]:
        """These samples in order, `count` at a time."""
        return [self.take(slice(start, start + count)) for start in range(0, len(self), count)]

    def replace(self, **changes: ArrayLike | Network | None) -> Features:
        """A copy with some arrays replaced, added, or removed by None."""
        fields: dict[str, Any] = self._fields() | {"network": self._network} | changes
        return Features(**fields)

    def take(self, rows: slice | np.ndarray | list[int]) -> Features:
        """Some of the samples."""
        network = self._network and self._network._replace(rows=self._network.rows[rows])
        some = {k: v[rows] for k, v in self._fields().items() if v is not None and k not in HEAD}
        return self.replace(network=network, **some)

    def _fields(self) -> dict[str, Any]:
        return {**self.arrays, "labels": self._labels, "groups": self._groups}

    def _live(self) -> Network:
        if self._network is None:
            raise OsrbenchError(
                'These features come without their network. Declare needs = ("network",), and run '
                "on images: arrays, published features and exported models hold no images."
            )
        return self._network
