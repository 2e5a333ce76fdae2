from dataclasses import replace

import numpy as np
import pytest
import torch
from pytorch_metric_learning import losses as pml
from torch.nn import functional

import osrbench
from osrbench.authoring.toy import toy_images
from osrbench.training import loop
from osrbench.training.objective import Batch
from osrbench_plugins.embedders.arcface import ArcFace
from osrbench_plugins.embedders.arpl import Arpl
from osrbench_plugins.embedders.logit_norm import LogitNorm
from osrbench_plugins.embedders.outlier_exposure import OutlierExposure
from osrbench_plugins.embedders.presets import Softmax
from osrbench_plugins.embedders.supcon import SupCon

METHODS = [Arpl, ArcFace, SupCon, LogitNorm, OutlierExposure]
SMALL = {"backbone": "embeddingnet", "weights": "random", "image_size": 16, "finetune": "full"}
LABELS = torch.tensor([0, 1, 2, 0, 0, 1, 2, 2, 1, 0])


def objective(method, **options):
    torch.manual_seed(0)
    made = method.objective(method(**options))
    made.learned = {k: v.double().requires_grad_() for k, v in made.parameters(3, 4).items()}
    return made


def points(width=4):
    return torch.randn(len(LABELS), width, dtype=torch.float64, requires_grad=True)


def batch(made, embeddings=None, logits=None, **others):
    if made.head():
        logits = functional.linear(made.head_input(embeddings), *made.head())
    return Batch(embeddings, embeddings, logits, LABELS, torch.ones(3).double(), others)


def assert_same(ours, theirs, *inputs):
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs) for loss in (ours, theirs)))


def test_arpl_equals_its_formulas():
    made, x = objective(Arpl), points()
    reciprocal, radius = made.learned["points"], made.learned["radius"]
    radius.data += 1.8  # so that some samples are inside it, and some are not
    logits = torch.stack(
        [torch.stack([(e - p).square().sum() / 4 - e @ p for p in reciprocal]) for e in x]
    )
    apart = (x - reciprocal[LABELS]).square().sum(1) / 4
    bound = functional.margin_ranking_loss(radius.expand(10), apart, torch.ones(10), margin=1)
    given = batch(made, x)
    torch.testing.assert_close(given.logits, logits)
    assert 0 < (apart + 1 > radius).sum() < 10
    expected = functional.cross_entropy(logits, LABELS) + 0.1 * bound
    assert_same(made.loss(given), expected, x, reciprocal, radius)


def test_arcface_equals_pytorch_metric_learnings():
    made, x = objective(ArcFace), points()
    x.data[0] = 0.01 - made.learned["centres"].data[0]  # an angle that the margin takes past pi
    peer = pml.ArcFaceLoss(3, 4, margin=0.5, scale=64).double()
    [centres] = peer.parameters()
    centres.data = made.learned["centres"].data.clone()
    torch.testing.assert_close(batch(made, x).logits, peer.get_logits(x))
    assert_same(made.loss(batch(made, x)), peer(x, LABELS), x)


def test_supcon_equals_pytorch_metric_learnings():
    made, x, y = objective(SupCon), points(), points()
    expected = pml.SupConLoss(0.1)(torch.cat([x, y]), LABELS.repeat(2))
    assert_same(made.loss(batch(made, x, second=batch(made, y))), expected, x, y)


def test_logit_norm_equals_its_formula():
    made, logits = objective(LogitNorm), points(3)
    scaled = [(row / (0.04 * row.norm())).exp() for row in logits]
    expected = sum(-(row[y] / row.sum()).log() for row, y in zip(scaled, LABELS, strict=True)) / 10
    assert_same(made.loss(batch(made, logits=logits)), expected, logits)


def test_outlier_exposure_equals_its_formula():
    made, known, other = objective(OutlierExposure, smoothing=0), points(3), points(3)
    expected = functional.cross_entropy(known, LABELS)
    expected = expected + 0.5 * functional.cross_entropy(other, torch.full_like(other, 1 / 3))
    given = batch(made, logits=known, outliers=batch(made, logits=other))
    assert_same(made.loss(given), expected, known, other)


@pytest.mark.parametrize("method", METHODS)
def test_a_method_has_the_default_budget_and_its_own_citation(method):
    budget = osrbench.Trainer.option_types().keys() - {"normalise", "smoothing"}
    assert all(getattr(method, name) == getattr(Softmax, name) for name in budget)
    assert method.citation == method.objective.citation != Softmax.citation


def grey(count):
    pixels = np.random.default_rng(count).integers(0, 250, (count, 16, 16, 3), np.uint8)
    return osrbench.Images.of(list(pixels), 16)


def train(method, context=None, **options):
    options = SMALL | {"epochs": 3, "batch_size": 8, "learning_rate": 1e-3} | options
    embedder = method(**options).fresh(context or osrbench.Context())
    embedder.outliers = grey(7)
    embedder.fit(toy_images(24, 16, 0), toy_images(9, 16, 1))
    return embedder


@pytest.mark.parametrize("method", METHODS)
def test_a_method_learns_resumes_and_loads(method, tmp_path, monkeypatch):
    unbroken, epoch = train(method), loop.Loop._epoch
    assert unbroken.chosen["validation_balanced_accuracy"] == [1]
    starts = unbroken.fresh(osrbench.Context())
    starts._build("random", 3)
    for name, value in starts.network.learned.items():
        assert not torch.equal(value, unbroken.network.learned[name])

    context = osrbench.Context(_checkpoint=tmp_path / "state")
    with monkeypatch.context() as patch:
        patch.setattr(loop.Loop, "_epoch", lambda at, n, f: epoch(at, n, f) if n < 2 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train(method, context)
    train(method, context).save(tmp_path)
    loaded, given = unbroken.fresh(osrbench.Context(seed=5)), toy_images(6, 16, 2)
    loaded.load(tmp_path)
    expected = unbroken.embed(given)
    np.testing.assert_equal(loaded.embed(given).arrays, expected.arrays)
    live = expected.features if method is SupCon else expected.logits
    np.testing.assert_allclose(loaded.module()(loaded.inputs(given)), live, atol=1e-3)


def test_exposure_makes_the_softmax_of_other_outliers_flat():
    exposed, plain = (train(OutlierExposure, epochs=8, outlier_weight=w) for w in (0.5, 0))
    spreads = [np.ptp(each.embed(grey(20)).logits, axis=1).mean() for each in (exposed, plain)]
    assert spreads[0] < spreads[1] / 2


def test_an_objective_gets_a_second_flip_of_each_image_and_outliers(monkeypatch):
    batches = []

    class Spy(osrbench.Objective):
        two_views = needs_outliers = True

        def loss(self, batch):
            batches.append(batch)
            return batch.logits.sum()

    class Spying(osrbench.Trainer):
        objective = Spy

    embedder = train(Spying, epochs=1, finetune="none")
    network, given = embedder.network, replace(toy_images(24, 16, 0), _labels=None)

    def identify(features, images):
        flips = torch.cat([network.inputs(images, view) for view in range(4)])
        distances, places = (features[:, None] - flips).norm(dim=2).min(1)
        assert distances.max() < 1e-5
        return places % len(images), places // len(images)

    for each in batches[:3]:
        rows, flips = identify(each.features, given)
        second_rows, second_flips = identify(each.second.features, given)
        assert torch.equal(rows, second_rows)
        assert torch.equal(rows % 3, each.labels)
        assert (flips != second_flips).all()
        assert len(identify(each.outliers.features, grey(7))[0]) == len(rows)
        assert (each.outliers.labels == -1).all()
    assert Spying.citation == ""


def test_what_is_missing_is_named():
    with pytest.raises(osrbench.OsrbenchError, match="--outliers"):
        OutlierExposure(**SMALL).fit(toy_images(6, 16, 0), toy_images(6, 16, 1))
    with pytest.raises(osrbench.OsrbenchError, match="Set `objective`"):
        osrbench.Trainer()
