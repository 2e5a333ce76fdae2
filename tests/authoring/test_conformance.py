from pathlib import Path

import numpy as np
import pytest
import torch

import osrbench
from osrbench.authoring.conformance import examine
from osrbench.training.network import Network
from tests.support import Thumbnails

BUILT_IN = [each for each in osrbench.plugins() if each.package == "osrbench"]
SMALLEST = {
    "snn-dinov2": 28,
    "softmax": 28,
    "frozen": 28,
    "snn-irn": 75,
    "snn-resnet152": 32,
    "snn-inception-v4": 75,
}


@pytest.mark.parametrize("name", [each.name for each in BUILT_IN if each.kind == "detector"])
def test_built_in_detectors_conform(name):
    name += {"opengan": ":steps=100", "mc-dropout": ":passes=2", "gram": ":powers=2"}.get(name, "")
    assert [finding for finding in examine(name) if finding.problem] == []


@pytest.mark.parametrize("name", [each.name for each in BUILT_IN if each.kind == "embedder"])
def test_built_in_embedders_conform(name, monkeypatch):
    monkeypatch.setattr(Network, "_batch_size", lambda *_: 6)  # or each batch is padded to 64
    small = (
        f"image_size={SMALLEST[name]}"
        if name in SMALLEST
        else "backbone=embeddingnet,image_size=16"
    )
    untrained = {"frozen": small, "classifier": "model=test_resnet,image_size=32,classes=names.txt"}
    Path("names.txt").write_text("a\nb\nc")
    spec = f"{name}:weights=random,{untrained.get(name, f'{small},epochs=1')}"
    spec = name if name == "no-image" else spec
    assert [finding for finding in examine(spec) if finding.problem] == []


def test_the_digits_conform():
    assert [finding for finding in examine("digits") if finding.problem] == []


# The classic datasets are checked beside their readers, on files in their formats.
@pytest.mark.parametrize("name", ["pad-ufes-20", "ham10000", "lfw", "lfw-paper", "isic2019"])
def test_built_in_datasets_conform(shared, tmp_path, monkeypatch, name):
    monkeypatch.setenv("OSRBENCH_DATA", str(shared / "data"))
    if name == "isic2019":
        monkeypatch.setenv("OSRBENCH_DATA", str(tmp_path))
        for table in (shared / "originals/isic2019").glob("*.csv"):
            (tmp_path / table.name).symlink_to(table)
        (tmp_path / "images").symlink_to(shared / "data/ham10000/images")
        name += ":partial=true"
    assert [finding for finding in examine(name) if finding.problem] == []


class Sound(osrbench.Detector):
    """Distance to the mean of the nearest class."""

    def fit(self, train):
        self.means = [train.embeddings[train.labels == c].mean(0) for c in np.unique(train.labels)]

    def score(self, samples):
        return np.min([np.linalg.norm(samples.embeddings - m, axis=1) for m in self.means], 0)


def scoring(change):
    return {"score": lambda self, samples: change(Sound.score(self, samples))}


def mutate_in_numpy(self, train):
    Sound.fit(self, train)
    train.embeddings[0, 0] += 1e-6


def mutate_in_torch(self, train):
    Sound.fit(self, train)
    torch.from_numpy(train.embeddings)[0, 0] += 1e-6


def remember(self, train):
    earlier = getattr(self, "means", [])
    Sound.fit(self, train)
    self.means += earlier


def jitter(self, train):
    Sound.fit(self, train)
    self.means[0] += np.random.default_rng().normal(0, 1e-5, len(self.means[0]))


def invert_covariance(self, train):
    Sound.fit(self, train)
    np.linalg.inv(np.cov(train.embeddings.T))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("members", "check", "advice"),
    [
        (scoring(lambda s: -s), "score direction", "Flip the sign"),
        (scoring(lambda s: s - s.mean()), "independence of the batch", "every statistic in fit"),
        (scoring(lambda s: s * np.nan), "shapes and finite scores", "NaN"),
        (scoring(lambda s: s[:, None]), "shapes and finite scores", "shape (250, 1)"),
        ({"fit": mutate_in_numpy}, "shapes and finite scores", "Work on a copy"),
        ({"fit": mutate_in_torch}, "untouched inputs", "Work on a copy"),
        ({"fit": remember}, "refitting from clean state", "anew in fit"),
        ({"fit": jitter}, "determinism", "self.context.seed"),
        ({"fit": invert_covariance}, "degenerate training sets", "Singular matrix"),
        ({"classify": lambda self, samples: -samples.logits}, "classification", "Column c"),
        ({"__doc__": None}, "summary", "docstring"),
    ],
)
def test_a_broken_detector_fails_for_its_own_reason_alone(members, check, advice):
    broken = type("Broken", (Sound,), {"__doc__": "Broken."} | members)
    with pytest.raises(osrbench.OsrbenchError) as error:
        osrbench.check_plugin(broken)
    [problem] = error.value.problems
    assert problem.startswith(check)
    assert advice in problem


def test_scores_in_sorted_order_are_caught():
    broken = type("Broken", (Sound,), scoring(np.sort))
    assert "independence of order" in [each.check for each in examine(broken) if each.problem]


@pytest.mark.parametrize(
    ("members", "check"),
    [
        ({"load": lambda self, folder: setattr(self, "mean", 0)}, "saving and loading"),
        ({"save": lambda self, folder: torch.save({}, folder / "state.pt")}, "saving and loading"),
        ({"spaces": ["colour"]}, "declarations"),
    ],
)
def test_a_broken_embedder_fails(members, check):
    broken = type("Broken", (Thumbnails,), {"__doc__": "Broken."} | members)
    assert [each.check for each in examine(broken) if each.problem] == [check]
