"""Detectors that pytorch-ood lacks, or runs on the network, against literal references."""

import itertools

import numpy as np
import pytest
import torch
from pytorch_ood import detector as ood
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from tests.plugins.detectors.cases import answers, headed, problem

PARTS = TRAIN, _, TEST = problem(sizes=(1100, 20, 30))
KNOWN, ASKED = TRAIN.features.astype(float), TEST.features.astype(float)
W, B = TRAIN.head_weight.astype(float), TRAIN.head_bias.astype(float)


def assert_scores(spec, expected):
    np.testing.assert_allclose(answers(spec, *PARTS).scores, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("spec", "theirs", "options"),
    [
        ("grad-norm:t=2", ood.GradNorm, {"temperature": 2}),
        ("grad-uncertainty", ood.GradUncertainty, {}),
    ],
)
def test_gradients_are_those_of_a_backward_pass(spec, theirs, options):
    head = torch.nn.Linear(12, 4).double()
    head.load_state_dict({"weight": torch.tensor(W), "bias": torch.tensor(B)})
    assert_scores(spec, theirs(head, lambda name: name == "weight", **options)(torch.tensor(ASKED)))


def test_the_residual_is_what_the_principal_space_leaves():
    origin = -np.linalg.pinv(W - W.mean(0), rtol=1e-6) @ (B - B.mean())
    np.testing.assert_allclose(np.ptp(W @ origin + B), 0, atol=1e-9)
    axes = np.linalg.svd(KNOWN - origin, full_matrices=False)[2][:6]
    assert_scores(
        "residual", np.linalg.norm((ASKED - origin) @ (np.eye(12) - axes.T @ axes), axis=1)
    )


@pytest.mark.parametrize(
    ("name", "labels"), [("mahalanobis-plus", TRAIN.labels), ("ssd", 0 * TRAIN.labels)]
)
def test_mahalanobis_distances_at_unit_length(name, labels):
    known = normalize(KNOWN)
    means = np.array([known[labels == c].mean(0) for c in np.unique(labels)])
    inverse = np.linalg.inv((known - means[labels]).T @ (known - means[labels]))
    assert_scores(name, cdist(normalize(ASKED), means, "mahalanobis", VI=inverse).min(1) ** 2 / 2)


def test_relation_sums_the_ties_to_all_training_samples():
    ties = (1 - cdist(ASKED, KNOWN, "cosine")) * (
        softmax(TEST.logits, 1) @ softmax(TRAIN.logits, 1).T
    )
    assert_scores("relation:power=3", -np.log((ties.clip(0) ** 3).sum(1)))


def test_ora_is_the_mean_angle_to_the_projections_on_the_boundaries():
    centre = np.mean([KNOWN[TRAIN.labels == c].mean(0) for c in range(4)], 0)
    angles = np.zeros((len(ASKED), 4))
    for (row, z), other in itertools.product(enumerate(ASKED), range(4)):
        logits = W @ z + B
        if (normal := W[logits.argmax()] - W[other]).any():
            projected = z - (logits.max() - logits[other]) * normal / (normal @ normal)
            angles[row, other] = np.arccos(np.vecdot(*normalize([z - centre, projected - centre])))
    assert_scores("ora", -angles.mean(1) / np.pi)
    assert_scores("ora:angle=largest", -angles.max(1) / np.pi)


def test_opengan_learns_to_tell_unseen_digits():
    points, labels = load_digits(return_X_y=True)
    known, half = labels % 5 != 2, np.arange(len(labels)) % 2 == 0
    train, test = (headed(points[rows], np.eye(2, 64), [0, 0]) for rows in (known & half, ~half))
    untrained, trained = (
        roc_auc_score(~known[~half], answers(spec, train, train, test).scores)
        for spec in ("opengan:steps=1", "opengan")
    )
    assert untrained + 0.1 < trained > 0.7
