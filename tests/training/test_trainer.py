import functools
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch

import osrbench
from osrbench.authoring.toy import toy_images
from osrbench.contracts import registry
from osrbench.training import loop, views

SMALL = {"image_size": 16, "epochs": 2, "batch_size": 16, "checkpoint": "last", "normalise": True}
VIT = {"backbone": "test_vit", "image_size": 32}
CNN = {"backbone": "test_resnet", "image_size": 32}


def images(count, size, seed=0):
    """Classes of 70%, 20% and 10%, and too alike for the loss to reach zero."""
    labels = np.array([0, 0, 0, 0, 0, 0, 0, 1, 1, 2] * (count // 10))
    return replace(toy_images(count, size, seed), _labels=labels)


def create(preset="snn-embeddingnet", context=None, **options):
    embedder = registry.build(osrbench.Embedder, preset, options)
    return embedder.fresh(context or osrbench.Context())


def train(context=None, **options):
    embedder = create(context=context, **SMALL | options)
    embedder.fit(images(40, embedder.image_size), images(20, embedder.image_size, 1))
    return embedder


def embed(embedder):
    return embedder.embed(images(10, embedder.image_size, 2))


def changed_layers(**options):
    before = create(**SMALL | options)
    before._build("random", 3)
    start, end = before.network.snapshot(), train(**options).network.snapshot()
    return [name for name in start if not torch.equal(start[name], end[name])], list(start)


# Each option: the other settings that it needs, and a value that differs from the default.
CHANGES = {
    "image_size": ({}, 20),
    "backbone": ({"image_size": 32}, "test_resnet"),
    "normalise": ({}, False),
    "mean": ({"mean": 0.5, "std": 0.5}, "0.1,0.2,0.3"),
    "std": ({"mean": 0.5, "std": 0.5}, 0.2),
    "precision": ({}, "bfloat16"),
    "embedding_size": ({}, 8),
    "loss": ({}, "circle"),
    "mining": ({}, "batch-hard"),
    "margin": ({}, 0.001),
    "cross_entropy": ({"cross_entropy": 1}, 5),
    "smoothing": ({"cross_entropy": 1}, 0.5),
    "finetune": ({}, "partial"),
    "optimiser": ({}, "sgd"),
    "learning_rate": ({}, 1e-3),
    "head_rate_factor": ({}, 10),
    "weight_decay": ({}, 10),
    "schedule": ({}, "one-cycle"),
    "epochs": ({}, 1),
    "batch_size": ({}, 8),
    "balance": ({"balance": "none"}, "weights"),
    "views": ({}, 4),
    "rotation": ({}, 30),
    "zoom": ({}, 0.3),
    "token_drop": (VIT, 0.5),
}


def test_every_option_has_a_test():
    assert set(create().options) == {*CHANGES, "checkpoint", "weights", "weights_key"}


@functools.cache
def repeatable(*settings):
    usual, again = (embed(train(**dict(settings))).embeddings for _ in range(2))
    assert np.array_equal(usual, again)
    return usual


@pytest.mark.parametrize("option", CHANGES)
def test_an_option_changes_the_embeddings_and_nothing_else_does(option):
    settings, value = CHANGES[option]
    usual = repeatable(*settings.items())
    assert not np.array_equal(usual, embed(train(**settings | {option: value})).embeddings)


def test_embedding_size_and_normalisation():
    embeddings = embed(train(embedding_size=7)).embeddings
    assert embeddings.shape == (10, 7)
    np.testing.assert_allclose(np.linalg.norm(embeddings, axis=1), 1, rtol=1e-5)


def test_softmax_differs_from_snn_dinov2_in_the_loss_alone():
    softmax, siamese = create("softmax"), create("snn-dinov2")
    assert softmax.options == siamese.options | {"loss": "none"}
    assert (softmax.family(), siamese.family()) == ("softmax", "siamese")
    found = embed(train(loss="none", cross_entropy=1, normalise=False))
    np.testing.assert_array_equal(found.embeddings, found.features)


@pytest.mark.parametrize("backbone", [VIT, CNN])
def test_finetuning_trains_all_the_last_layers_or_the_heads(backbone):
    (full, names), (partial, _), (none, _) = (
        changed_layers(**backbone, finetune=how) for how in ("full", "partial", "none")
    )
    assert none == ["projection.weight", "projection.bias"]
    assert len(none) < len(partial) < len(full) / 2
    early = next(name for name in names if name not in ("mean", "std"))
    assert early in full
    assert not any(name.startswith("stem") or name == early for name in partial)


def test_a_cut_transformer_gives_timms_features():
    embedder = create("snn-dinov2", **VIT, weights="random")
    embedder._build("random", 3)
    torch.manual_seed(0)
    model, given = timm.create_model("test_vit", num_classes=0, img_size=32), images(10, 32)
    tokens = model.eval().forward_features(
        torch.tensor(given.pixels()).permute(0, 3, 1, 2) / 127.5 - 1
    )
    expected = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1).detach()
    np.testing.assert_allclose(embedder.embed(given).features, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "cut"), [("test_resnet", True), ("test_convnext", True), ("pit_ti_224", False)]
)
def test_frozen_layers_are_cut_off_where_that_keeps_timms_features(name, cut):
    embedder = create("snn-irn", backbone=name, image_size=64, weights="random", finetune="partial")
    embedder._build("random", 3)
    whole = create("frozen", backbone=name, image_size=64, weights="random")
    whole._build("random", 3)
    assert bool(embedder.network.stem) == cut
    np.testing.assert_allclose(embed(embedder).features, embed(whole).features, atol=1e-4)


def test_a_frozen_cnn_keeps_its_first_layers_and_batch_statistics_in_float32():
    exact, quick = (
        create("frozen", **CNN, weights="random", precision=p) for p in ("float32", "bfloat16")
    )
    for embedder in (exact, quick):
        embedder._build("random", 3)
    layers = list(quick.network.modules())
    first, *_, last = (m.weight.dtype for m in layers if isinstance(m, torch.nn.Conv2d))
    norms = {m.running_var.dtype for m in layers if isinstance(m, torch.nn.BatchNorm2d)}
    assert (first, last, norms) == (torch.float32, torch.bfloat16, {torch.float32})
    np.testing.assert_allclose(embed(quick).embeddings, embed(exact).embeddings, atol=0.01)


@pytest.mark.parametrize("rule", ["balanced-accuracy", "loss", "last"])
def test_the_checkpoint_rule_picks_its_epoch(monkeypatch, rule):
    expected = {"loss": 1, "balanced-accuracy": 2, "last": 3}[rule]
    stopped = embed(train(epochs=expected)).embeddings
    figures = iter([(0.1, 0.5), (0.3, 0.9), (0.2, 0.7)])
    monkeypatch.setattr(loop.Loop, "_validate", lambda *_: next(figures))
    embedder = train(epochs=3, checkpoint=rule)
    assert embedder.chosen["epoch"] == expected
    np.testing.assert_array_equal(embed(embedder).embeddings, stopped)


@pytest.mark.parametrize(
    "options", [CNN, VIT | {"finetune": "partial", "token_drop": 0.5}, {"optimiser": "sgd"}]
)
def test_resumed_training_equals_unbroken_training(tmp_path, monkeypatch, options):
    options = options | {"epochs": 4, "schedule": "one-cycle", "checkpoint": "loss", "rotation": 9}
    unbroken, context = train(**options), osrbench.Context(_checkpoint=tmp_path / "state")
    epoch, ran = loop.Loop._epoch, []

    def interrupted(trainer, number, advance):
        ran.append(number)
        if ran == [0, 1, 2]:
            raise KeyboardInterrupt
        return epoch(trainer, number, advance)

    monkeypatch.setattr(loop.Loop, "_epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(context, **options)
    resumed = train(context, **options)
    assert ran == [0, 1, 2, 2, 3]
    assert resumed.chosen == unbroken.chosen
    np.testing.assert_array_equal(embed(resumed).embeddings, embed(unbroken).embeddings)


@pytest.mark.parametrize(
    ("balance", "counts"), [("none", [14, 4, 2]), ("flips", [14, 12, 6]), ("downsample", [2, 2, 2])]
)
def test_balancing(balance, counts):
    labels = images(20, 8).labels
    rows, shown = views.epoch_plan(labels, balance, 1, np.random.default_rng(0))
    assert np.bincount(labels[rows]).tolist() == counts
    assert len(set(zip(rows, shown, strict=True))) == len(rows)


def test_sampling_draws_by_the_root_of_the_count_and_repeats_no_row_before_it_must():
    labels = np.repeat([0, 1, 2], [400, 100, 4])
    rows, _ = views.epoch_plan(labels, "sample", 1, np.random.default_rng(0))
    times = np.bincount(rows, minlength=len(labels))
    assert np.bincount(labels[rows]).tolist() == [200, 100, 20]
    assert [set(times[labels == label]) for label in range(3)] == [{0, 1}, {1}, {5}]


def test_class_weights_fall_with_the_root_of_the_count():
    weights = views.class_weights(np.array([0] * 16 + [1]), "weights")
    assert weights[1] / weights[0] == pytest.approx(4)


def test_rotation_and_zoom_stay_within_their_bounds():
    torch.manual_seed(0)
    ramp = torch.linspace(-1, 1, 33).expand(200, 1, 33, 33)
    for rotation, zoom in ((30, 0), (0, 0.25)):
        warped = views.warp(ramp, rotation, zoom)[:, 0]
        across, down = (16 * (warped[:, y, x] - warped[:, 16, 16]) for y, x in ((16, 17), (17, 16)))
        assert torch.atan2(down, across).rad2deg().abs().max() == pytest.approx(rotation, abs=1)
        assert (1 / across.hypot(down) - 1).abs().max() == pytest.approx(zoom, abs=0.01)


def test_sgd_has_the_papers_momentum():
    embedder = train(optimiser="sgd", epochs=1)
    assert loop.create_optimiser(embedder, embedder.network).defaults["momentum"] == 0.8


def test_pretrained_weights_are_asked_of_timm_only_when_wanted(monkeypatch):
    asked, create_model = [], timm.create_model

    def spy(name, pretrained, **more):
        asked.append(pretrained)
        return create_model(name, **more)

    monkeypatch.setattr(timm, "create_model", spy)
    sources = [
        train(**CNN | {"backbone": "test_resnet.r160_in1k"}, weights=w).pretraining()
        for w in ("pretrained", "random")
    ]
    assert (asked, sources) == ([True, False], ["ImageNet-1k", "none"])


def test_a_batch_too_large_for_any_memory_is_refused():
    with pytest.raises(osrbench.OsrbenchError, match="at most 64"):
        create("snn-irn", image_size=2048).fit(images(70, 2048), images(10, 2048))


def test_one_bar_advances_by_the_step(monkeypatch, capsys):
    steps = []
    monkeypatch.setattr("rich.progress.Progress.advance", lambda bar, _: steps.append(bar.tasks))
    train(epochs=3, balance="none")
    assert [task.total for [task] in steps] == [9] * 9
    assert capsys.readouterr().err.count("Training") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "resnet81"}, "Did you mean 'resnet"),
        ({"backbone": "test_vit", "image_size": 33}, "multiple of 16"),
        ({"backbone": "inception_v4", "image_size": 20}, "cannot take image_size=20"),
        ({"embedding_size": 10**9}, "embedding_size=1000000000 is invalid"),
        ({"epochs": 10**9}, "epochs=1000000000 is invalid"),
        ({"learning_rate": 1e300}, "learning_rate=1e.300 is invalid"),
        ({"image_size": 2048}, "at most 512"),
        ({"mean": 0.5}, "both mean and std"),
        ({"mean": "0.5,0.5", "std": 1}, "mean=0.5,0.5 is invalid"),
        ({"mean": "125,123,114", "std": 63}, "by 255"),
        ({"mean": 0, "std": 0}, "std is above 0"),
        ({"loss": "none"}, "nothing to train"),
        ({"optimiser": "sgd", "learning_rate": 1e6, "normalise": False}, "diverged"),
    ],
)
def test_bad_settings_get_a_clear_error(options, message):
    with pytest.raises(osrbench.OsrbenchError, match=message):
        train(**options)
