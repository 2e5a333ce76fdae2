import numpy as np
import pytest

import osrbench
from tests.support import make_photos, quick_run

TINY = "frozen:backbone=resnet10t,weights=random,image_size=32,precision=float32"


class Again(osrbench.Detector):
    """The largest logit, negated, from the live network and its linear probe."""

    needs = ("network",)

    def fit(self, train):
        self.module = train.module()

    def score(self, samples):
        logits = self.module(samples.inputs()).numpy()
        np.testing.assert_allclose(logits, samples.logits, atol=1e-3)
        return -logits.max(1)


def test_the_live_network_gives_the_cached_logits(tmp_path):
    photos = make_photos(tmp_path / "photos")
    again, plain = osrbench.run(photos, [Again, "max-logit"], embedder=TINY, unknown="grey")
    assert again.metrics["near.auroc"].value == pytest.approx(
        plain.metrics["near.auroc"].value, abs=0.01
    )


def test_an_embedder_without_a_network_is_refused(tmp_path):
    with pytest.raises(osrbench.OsrbenchError, match="needs network"):
        quick_run(make_photos(tmp_path / "photos"), Again)
