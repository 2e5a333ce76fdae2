"""Several networks that act as one embedder."""

import copy
import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from annotated_types import Interval
lazy import numpy as np

from osrbench.training.trainer import Trainer
lazy from osrbench.contracts.features import Features
lazy from osrbench.datasets.images import Images

MEASURED = 256
"""About how many training images give the length of a member's features."""


class Ensemble(Trainer):
    """Members train apart, each with its own seed. Their spaces are joined, their logits averaged.

    Members of one backbone share the cached output of its frozen layers.
    """

    live = False

    members: Annotated[int, Interval(ge=1, le=32)] = 3
    """How many networks of `backbone` are trained."""
    second_backbone: str | None = None
    """The backbone of one further member, which starts from its published weights."""

    def fit(self, train: Images, validation: Images) -> None:
        self._networks = self._unfitted()
        for member in self._networks:
            Trainer.fit(member, train, validation)
        some = train[:: max(1, len(train) // MEASURED)]
        lengths = (np.linalg.norm(m.network.embed(some).features, axis=1) for m in self._networks)
        self._lengths = [float(each.mean()) or 1.0 for each in lengths]
        self.chosen = {"members": [member.chosen for member in self._networks]}

    def embed(self, images: Images) -> Features:
        """Each member's features are scaled to one mean length, so that all count alike."""
        parts = [member.network.embed(images) for member in self._networks]
        scaled = list(zip(parts, self._lengths, strict=True))
        joined = Features(
            np.hstack([part.embeddings for part in parts]) / np.float32(len(parts) ** 0.5),
            features=np.hstack([part.features / length for part, length in scaled]),
        )
        if "logits" not in parts[0].arrays:
            return joined
        return joined.replace(
            logits=np.mean([part.logits for part in parts], 0),
            head_weight=np.hstack([p.head_weight * length for p, length in scaled]) / len(parts),
            head_bias=np.mean([part.head_bias for part in parts], 0),
        )

    def pretraining(self) -> str:
        return ", ".join(dict.fromkeys(map(Trainer.pretraining, self._unfitted())))

    def save(self, folder: Path) -> None:
        (folder / "lengths.json").write_text(json.dumps(self._lengths))
        for number, member in enumerate(self._networks):
            (folder / str(number)).mkdir()
            Trainer.save(member, folder / str(number))

    def load(self, folder: Path) -> None:
        self._lengths = json.loads((folder / "lengths.json").read_text())
        self._networks = self._unfitted()
        for number, member in enumerate(self._networks):
            Trainer.load(member, folder / str(number))

    def _unfitted(self) -> list[Self]:
        """Copies of this embedder, on which `Trainer`'s methods handle one network."""
        members = [copy.copy(self) for _ in range(self.members + bool(self.second_backbone))]
        for number, member in enumerate(members):
            seed = int(np.random.default_rng([self.context.seed, number]).integers(2**31))
            state = self.context._checkpoint and self.context._checkpoint.with_suffix(f".{number}")
            member.context = replace(self.context, seed=seed, _checkpoint=state)
        if self.second_backbone:
            last = members[-1]
            last.backbone, last.mean, last.std = self.second_backbone, None, None
            last.weights = "random" if self.weights == "random" else "pretrained"
        return members
