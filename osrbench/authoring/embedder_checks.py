"""What an embedder must do. Each check raises an error that says what to change."""

import functools
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from osrbench.authoring.toy import toy_images
from osrbench.contracts.embedder import Embedder, Family
from osrbench.contracts.features import Features
from osrbench.contracts.plugin import Context
from osrbench.datasets.images import Images
from osrbench.errors import OsrbenchError, a_few
from osrbench.features.validity import valid_features
from osrbench.storage.pickles import pickles_in
from osrbench.training.classifier import Classifier

COUNT = 6


def _unlabelled(size: int, seed: int) -> Images:
    return replace(toy_images(COUNT, size, seed), _labels=None, _groups=None)


def _fit_anew(embedder: Embedder) -> Embedder:
    ready = embedder.fresh(Context())
    if ready.needs_outliers:
        ready.outliers = _unlabelled(ready.image_size, 3)
    ready.fit(toy_images(12, embedder.image_size, 0), toy_images(COUNT, embedder.image_size, 1))
    return ready


_fit = functools.lru_cache(maxsize=1)(_fit_anew)


def _embed(ready: Embedder, rows: slice = slice(None)) -> Features:
    images = _unlabelled(ready.image_size, 2)[rows]
    return valid_features(ready.embed(images), len(images), "embed")


def _close(first: Features, second: Features) -> bool:
    return all(
        np.allclose(array, second[name], atol=1e-3 * np.abs(array).max())
        for name, array in first.arrays.items()
    )


def shapes_and_finite_features(embedder: Embedder) -> None:
    features = _embed(_fit(embedder))
    if "logits" in features.arrays:
        logits = features.features @ features.head_weight.T + features.head_bias
        # A classifier that was trained elsewhere has classes of its own.
        classes = len(features.head_bias) if isinstance(embedder, Classifier) else 3
        if logits.shape != (COUNT, classes) or not _close(
            features, features.replace(logits=logits)
        ):
            raise OsrbenchError(
                "Give a logit for each class: features @ head_weight.T + head_bias."
            )


def declarations(embedder: Embedder) -> None:
    if embedder.family() not in get_args(Family):
        raise OsrbenchError(f"family() must give one of {a_few(get_args(Family))}.")
    if not embedder.pretraining():
        raise OsrbenchError(
            'pretraining() must name the data that the weights saw, or give "none".'
        )
    if absent := set(embedder.spaces) - set(_embed(_fit(embedder)).arrays):
        raise OsrbenchError(f"embed leaves out {a_few(absent)}, which `spaces` declares.")


def independence_of_the_batch(embedder: Embedder) -> None:
    ready, last = _fit(embedder), slice(-1, None)
    if not _close(_embed(ready).take(last), _embed(ready, last)):
        raise OsrbenchError(
            "An image embeds differently alone and in a batch. Switch off dropout and batch "
            "statistics in embed."
        )


def determinism(embedder: Embedder) -> None:
    if not _close(_embed(_fit(embedder)), _embed(_fit_anew(embedder))):
        raise OsrbenchError("Two fits embed differently. Seed all chance with self.context.seed.")


def saving_and_loading(embedder: Embedder) -> None:
    loaded = embedder.fresh(Context(seed=1))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        _fit(embedder).save(Path(folder))
        if pickles := pickles_in(Path(folder)):
            raise OsrbenchError(f"save writes a pickle ({a_few(pickles)}). Use safetensors or npy.")
        loaded.load(Path(folder))
        if not _close(_embed(_fit(embedder)), _embed(loaded)):
            raise OsrbenchError("A loaded copy embeds differently. Save all that fit learns.")


def live_network(embedder: Embedder) -> None:
    if not embedder.live:
        return
    ready = _fit(embedder)
    module, features = ready.module(), _embed(ready)
    inputs = ready.inputs(_unlabelled(ready.image_size, 2)).requires_grad_()
    outputs, expected = module(inputs), features.logits if module.head else features.features
    # The module is in float32, whatever `embed` computed in.
    tolerance = 1e-3 if ready.number_format() == "float32" else 0.1
    if not np.allclose(outputs.detach(), expected, atol=tolerance * np.abs(expected).max()):
        raise OsrbenchError("module() on inputs() must give the logits or features of embed.")
    if not outputs.requires_grad:
        raise OsrbenchError("module() must pass gradients to its inputs. Leave out no_grad.")


CHECKS = (
    shapes_and_finite_features,
    declarations,
    independence_of_the_batch,
    determinism,
    saving_and_loading,
    live_network,
)
