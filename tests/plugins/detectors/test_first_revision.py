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
