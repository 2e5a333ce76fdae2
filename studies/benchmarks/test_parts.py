"""The bootstrap, OpenMax, the triplet loss and decoding."""

import numpy as np
import pytest
import torch
from PIL import Image
from pytorch_metric_learning.losses import TripletMarginLoss
from pytorch_ood.detector import OpenMax
from sklearn import metrics as sk

import osrbench
from osrbench_plugins.embedders import pair_losses as losses
from tests.support import blobs, detector, make_outputs

BOTH = pytest.mark.parametrize("who", ["ours", "peer"])


@BOTH
@pytest.mark.parametrize("count", [2000, 50_000])
def test_bootstrap(timed, who, count):
    """The peer computes only the five figures that scikit-learn has, and calibrates nothing."""
    points, labels = blobs(count)
    [record] = osrbench.run(make_outputs(embeddings=points, labels=labels), "dbscan", unknown="3")
    scores = osrbench.load_scores(record)
    test = scores[scores.part == "test"]
    novel, score = (test.set == "near").to_numpy(), test.score.to_numpy()
    label, predicted = (test[name].astype(int).to_numpy() for name in ("label", "predicted"))

    def one_round(rows):
        known = rows[~novel[rows]]
        curves = (sk.roc_auc_score, sk.average_precision_score, sk.roc_curve)
        classes = (sk.accuracy_score, sk.balanced_accuracy_score)
        return [f(novel[rows], score[rows]) for f in curves] + [
            f(label[known], predicted[known]) for f in classes
        ]

    def peer():
        random = np.random.default_rng(0)
        return [one_round(random.integers(len(test), size=len(test))) for _ in range(1000)]

    assert timed(lambda: osrbench.evaluate(scores)) if who == "ours" else timed(peer, 1)


@BOTH
@pytest.mark.parametrize("count", [500, 20_000])
def test_openmax(timed, who, count):
    (train, labels), (queries, _) = blobs(2000, width=4), blobs(count, width=4, seed=1)
    ours, peer = detector("openmax"), OpenMax(None, alpha=4)
    ours.fit(osrbench.Features(train, logits=train, labels=labels))
    peer.fit_logits(torch.tensor(train), torch.tensor(labels))
    samples, tensor = osrbench.Features(queries, logits=queries), torch.tensor(queries)
    assert (
        len(timed(lambda: ours.score(samples) if who == "ours" else peer.predict_logits(tensor)))
        == count
    )


@BOTH
@pytest.mark.parametrize("count", [128, 512])
def test_triplet_loss(timed, who, count):
    points, labels = map(torch.tensor, blobs(count, classes=5, width=128))
    points = torch.nn.functional.normalize(points).requires_grad_()

    def ours(x, y):
        return losses.triplet(x, *losses.pairs(x, y, "batch-all"), 0.2, torch.ones(count))

    loss = ours if who == "ours" else TripletMarginLoss(0.2)
    assert timed(lambda: torch.autograd.grad(loss(points, labels), points), 5)[0].any()


class PillowFiles(torch.utils.data.Dataset):
    def __init__(self, files):
        self.files = files

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        return np.array(Image.open(self.files[index]).convert("RGB").resize((224, 224)))


@BOTH
@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_decoding(timed, who, suffix, shared):
    files = sorted((shared / "originals").rglob(f"*.{suffix}")) * 10
    loader = torch.utils.data.DataLoader(PillowFiles(files), batch_size=8, num_workers=2)
    ours = osrbench.Images.of(files, 224).pixels
    assert len(timed(ours if who == "ours" else lambda: torch.cat(list(loader)))) == len(files)
