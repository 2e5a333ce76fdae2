import pytest

import osrbench
from osrbench.authoring import detector_checks


class Largest(osrbench.Detector):
    """The largest logit of the live network, negated."""

    needs = ("network",)

    def fit(self, train):
        self.module = train.module()

    def score(self, samples):
        return -self.module(samples.inputs()).amax(1).numpy()


class Training(Largest):
    def fit(self, train):
        self.module = train.module()
        self.module.body[1].train()


@pytest.mark.parametrize(
    ("check", "advice"),
    [
        (detector_checks.untouched_network, "evaluation mode"),
        (detector_checks.independence_of_the_batch, "alone and in a batch"),
    ],
)
def test_batch_statistics_that_follow_the_scored_samples_are_caught(check, advice):
    check(Largest())
    with pytest.raises(osrbench.OsrbenchError, match=advice):
        check(Training())
