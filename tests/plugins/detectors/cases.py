"""Features with a linear head, and the detectors that read them."""

import numpy as np

import osrbench
from osrbench.runner.detection import ask, fitted
from tests.support import detector

QUICK = {"opengan": "opengan:steps=20"}
CACHED = [
    QUICK.get(each.name, each.name)
    for each in osrbench.plugins("detector")
    if each.package == "osrbench" and "network" not in detector(each.name).needs
]


def headed(points, weight, bias, labels=None):
    points, weight, bias = (np.float32(array) for array in (points, weight, bias))
    logits = np.float32(points @ weight.T.astype(float) + bias)
    return osrbench.Features(
        points, logits=logits, head_weight=weight, head_bias=bias, labels=labels
    )


def problem(seed=0, sizes=(240, 80, 100), classes=4, width=12, dead=0):
    """Training, validation and test samples. A fifth class, which the head lacks, is tested too.

    The last `dead` features are zero in training and validation.
    """
    random = np.random.default_rng(seed)
    weight = np.eye(classes, width) + random.normal(0, 0.1, (classes, width))
    bias, parts = random.normal(0.2, 0.2, classes), []
    for size, tested in zip(sizes, (False, False, True), strict=True):
        labels = np.arange(size) % (classes + tested)
        points = np.abs(3 * np.eye(classes + 1, width)[labels] + random.normal(size=(size, width)))
        points[:, width - dead :] *= 0.01 * tested
        parts.append(headed(points, weight, bias, labels))
    return parts


def answers(spec, train, validation, test):
    chosen = detector(spec) if isinstance(spec, str) else spec
    return ask(fitted(chosen, osrbench.Context(), train, validation), test)
