"""These need a GPU, but for the choice of the device and the flags."""

import numpy as np
import pytest
import torch

import osrbench
from osrbench.arithmetic import exact_float32
from osrbench.runner.machine import choose_context
from osrbench.training import loop
from tests.training.test_trainer import CNN, embed, images, train

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
# With 400 tokens, fused attention splits its backward pass among the card's processors.
LONG_VIT = {"backbone": "test_vit", "image_size": 320, "finetune": "partial", "token_drop": 0.1}


@pytest.fixture
def cards(monkeypatch, empty_cache):
    def install(built, *capabilities):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)

    return install


@pytest.fixture
def tf32_everywhere():
    matmul, conv = torch.backends.cuda.matmul, torch.backends.cudnn.conv
    before = matmul.fp32_precision, conv.fp32_precision
    matmul.fp32_precision = conv.fp32_precision = "tf32"
    yield
    matmul.fp32_precision, conv.fp32_precision = before


@pytest.mark.parametrize(
    ("built", "capabilities", "expected"),
    [
        ("sm_75 sm_80 sm_90", [(6, 1)], "cpu"),
        ("sm_75 sm_80 sm_90", [(6, 1), (8, 9)], "cuda:1"),
        ("sm_75 sm_80 sm_90", [(12, 0)], "cpu"),
        ("sm_86 sm_90 compute_90", [(8, 0), (12, 0)], "cuda:1"),
        ("sm_100a sm_120", [(10, 3), (12, 1)], "cuda:1"),
        ("gfx90a gfx942", [(9, 4)], "cuda:0"),
    ],
)
def test_auto_takes_a_card_that_torch_has_kernels_for(cards, built, capabilities, expected):
    cards(built, *capabilities)
    assert choose_context().device == expected


def test_asking_for_a_card_without_kernels_names_the_cause(cards):
    cards("sm_75", (6, 1))
    with pytest.raises(osrbench.OsrbenchError, match=r"no kernels for the card cuda:0.*use cpu"):
        choose_context("cuda")


def test_tf32_is_off_inside_and_as_it_was_afterwards(tf32_everywhere):
    operations = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)
    with exact_float32():
        assert [each.fp32_precision for each in operations] == ["ieee"] * 2
    assert [each.fp32_precision for each in operations] == ["tf32"] * 2


@needs_cuda
def test_the_chosen_card_computes(empty_cache):
    assert torch.ones(2, device=choose_context("cuda").device).sum() == 2


@needs_cuda
@pytest.mark.parametrize("backbone", ["resnet18", "test_vit"])
def test_float32_on_the_card_is_float32(tf32_everywhere, tmp_path, backbone):
    """TF32's errors are near 1e-3, and float32's near 1e-6."""
    on_cpu = train(backbone=backbone, image_size=64, precision="float32", epochs=1)
    on_cpu.save(tmp_path)
    on_card = on_cpu.fresh(choose_context("cuda"))
    on_card.load(tmp_path)
    expected = embed(on_cpu).features
    assert np.abs(embed(on_card).features - expected).max() < 3e-5 * np.abs(expected).max()


@needs_cuda
@pytest.mark.filterwarnings("error:.*deterministic")
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("options", [LONG_VIT, CNN | {"rotation": 9}], ids=["vit", "cnn"])
def test_resumed_training_equals_unbroken_training(tmp_path, monkeypatch, options, precision):
    options = options | {"epochs": 3, "cross_entropy": 1, "precision": precision}
    unbroken = train(osrbench.Context(device="cuda:0"), **options)
    context, epoch = osrbench.Context(device="cuda:0", _checkpoint=tmp_path / "s"), loop.Loop._epoch

    def interrupted(trainer, number, advance):
        if number == 2:
            raise KeyboardInterrupt
        return epoch(trainer, number, advance)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(loop.Loop, "_epoch", interrupted)
        train(context, **options)
    resumed = train(context, **options)
    np.testing.assert_array_equal(embed(resumed).embeddings, embed(unbroken).embeddings)


@needs_cuda
def test_the_live_module_runs_on_the_card():
    embedder = train(choose_context("cuda"), **CNN, cross_entropy=1, precision="float32")
    with exact_float32():
        logits = embedder.module()(embedder.inputs(images(10, 32, 2)))
    np.testing.assert_allclose(logits.cpu(), embed(embedder).logits, atol=1e-4)
