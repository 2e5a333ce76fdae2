"""What each step of training is shown. Each epoch has a seed of its own."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from osrbench.console import progress
from osrbench.datasets.images import Images
from osrbench.training import views
from osrbench.training.network import chunk_size
from osrbench.training.recipe import Recipe

type Plan = dict[str, tuple[np.ndarray, np.ndarray]]
"""The rows and their flips: of the "first" view, the "second", and the "outliers"."""


class Feed:
    def __init__(self, recipe: Recipe, train: Images, two_views: bool) -> None:
        self.recipe, self.network = recipe, recipe.network
        self.images = {"first": train}
        if two_views:
            self.images["second"] = train
        if recipe.needs_outliers:
            self.images["outliers"] = recipe.outliers
        self.warping = bool(recipe.rotation or recipe.zoom)
        self.steps = math.ceil(len(self._plan(0)["first"][0]) / recipe.batch_size)
        """In one epoch."""

    def fill_cache(self, epochs: range) -> None:
        """Run the stem on the flips that these epochs will show, in full batches."""
        if self.warping or not self.network.stem:
            return
        flips = len(views.FLIPS)
        wanted = {images: np.zeros((flips, len(images)), bool) for images in self.images.values()}
        for epoch in epochs:
            for name, (rows, shown) in self._plan(epoch).items():
                wanted[self.images[name]][shown, rows] = True
        work = [
            (batch, view)
            for images, masks in wanted.items()
            for view, mask in enumerate(masks)
            for batch in images[np.flatnonzero(mask)].batches(chunk_size(images.size) // 2)
        ]
        for batch, view in progress(work, "Frozen layers"):
            self.network.inputs(batch, view)

    def epoch(self, epoch: int) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Each step's training rows, and the network's inputs in the order of `self.images`."""
        plan = self._plan(epoch)
        first, flips = plan["first"]
        for step in np.array_split(np.arange(len(first)), self.steps):
            step = step[np.argsort(flips[step], kind="stable")]
            inputs = [
                self._inputs(self.images[name], rows[step], shown[step])
                for name, (rows, shown) in plan.items()
            ]
            yield first[step], torch.cat(inputs)

    def _plan(self, epoch: int) -> Plan:
        recipe = self.recipe
        random = np.random.default_rng([recipe.context.seed, epoch])
        torch.manual_seed(int(random.integers(2**31)))
        labels = self.images["first"].labels
        rows, shown = views.epoch_plan(labels, recipe.balance, recipe.views, random)
        plan = {"first": (rows, shown)}
        if "second" in self.images:
            onward = random.integers(1, max(recipe.views, 2), len(rows))
            plan["second"] = rows, (shown + onward) % recipe.views
        if "outliers" in self.images:
            drawn = np.resize(random.permutation(len(recipe.outliers)), len(rows))
            plan["outliers"] = drawn, shown  # flipped alike, so that a flip gives none away
        return plan

    def _inputs(self, images: Images, rows: np.ndarray, shown: np.ndarray) -> Tensor:
        read = self.network.normalised if self.warping else self.network.inputs
        by_flip = torch.cat([read(images[rows[shown == v]], int(v)) for v in np.unique(shown)])
        batch = by_flip[self.network.on_device(np.argsort(np.argsort(shown, kind="stable")))]
        if not self.warping:
            return batch
        return self.network.through_stem(views.warp(batch, self.recipe.rotation, self.recipe.zoom))
