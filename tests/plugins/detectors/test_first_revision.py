"""An exported model fits its detector again, and its threshold holds only for the same scores."""

import json
from pathlib import Path

import numpy as np
import pytest

import osrbench
from tests.plugins.detectors.cases import answers, problem
from tests.support import detector

STORED = json.loads(Path(__file__).with_name("first_revision.json").read_text())
"""The options and first scores that osrbench 0.1.0 gave on `stored_problem`."""


def stored_problem():
    train, validation, test = problem(7, dead=1)
    return train, validation, test.take(slice(10))


@pytest.mark.parametrize("name", STORED)
def test_revision_1_gives_the_stored_scores(name):
    old = type(detector(name))(**STORED[name]["options"])
    old.revision = 1
    expected = np.array(STORED[name]["scores"])
    found = answers(old.fresh(osrbench.Context()), *stored_problem())
    np.testing.assert_allclose(found.scores, expected, atol=1e-4 * np.ptp(expected))
    assert found.ranking[:, 0].tolist() == STORED[name]["classes"]


@pytest.mark.parametrize(
    ("name", "scale", "shift", "stored"),
    [
        ("openmax", 1, -20, [0.000986341, 0.00126509, 0.0271438]),
        ("mahalanobis", 1e-5, 0, [2.82071e-05, 1.79716e-05, 0.000160155]),
    ],
)
def test_the_first_models_keep_their_scores_on_extreme_inputs(name, scale, shift, stored):
    labels = np.arange(90) % 3
    points = 3 * np.eye(3)[labels] + np.random.default_rng(0).normal(size=(90, 3))
    points = points * scale + shift
    old = detector(name)
    old.revision = 0
    old.fit(samples := osrbench.Features(points, logits=points, labels=labels))
    assert old.score(samples.take([0, 1, 2])) == pytest.approx(stored, rel=1e-5)
