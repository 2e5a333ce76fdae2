import json
import os
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch.optim.swa_utils import AveragedModel

import osrbench
from osrbench.training.checkpoints import load_weights
from tests.training.test_trainer import create, images

GIVEN = images(10, 32)


def model(name="test_resnet", seed=1, **more):
    torch.manual_seed(seed)
    made = timm.create_model(name, num_classes=7, **more).eval()
    for parameter in made.parameters():  # so that no norm is the identity
        parameter.data += 0.05 * torch.randn_like(parameter)
    return made


def frozen(backbone="test_resnet", weights="own.pth", **options):
    embedder = create("frozen", backbone=backbone, weights=weights, image_size=32, **options)
    embedder.fit(GIVEN, GIVEN)
    return embedder


def assert_gives_the_features_of(own, embedder):
    expected = own.forward_head(own.forward_features(embedder.inputs(GIVEN)), pre_logits=True)
    found = embedder.embed(GIVEN).features[:, : expected.shape[1]]  # a ViT's class token is first
    np.testing.assert_allclose(found, expected.detach(), atol=1e-4)


def under(prefix, own):
    return {prefix + name: tensor for name, tensor in own.state_dict().items()}


def optimiser_state(own):
    return {"state": {i: {"exp_avg": p.data} for i, p in enumerate(own.parameters())}}


WRAPPINGS = {
    "plain": lambda m: m.state_dict(),
    "tutorial": lambda m: {"epoch": 3, "model_state_dict": m.state_dict(), "o": optimiser_state(m)},
    "parallel": lambda m: {"state_dict": under("module.", m)},
    "compiled": lambda m: {"net": under("_orig_mod.module.", m)},
    "lightning": lambda m: {"state_dict": under("model.", m) | {"loss.weight": torch.ones(7)}},
    "averaged": lambda m: AveragedModel(m).state_dict(),
    "timm's ema": lambda m: {"state_dict": under("", model(seed=2)), "model_ema": under("", m)},
    "twice": lambda m: {"a": m.state_dict(), "b": m.state_dict()},
    "in a list": lambda m: [m.state_dict(), 3],
    "own head": lambda m: under("encoder.", m) | {"encoder.projector.weight": torch.ones(2)},
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_weights_are_found_however_they_were_wrapped(wrapping):
    own = model()
    torch.save(WRAPPINGS[wrapping](own), "own.pth")
    assert_gives_the_features_of(own, frozen())


def test_safetensors_at_another_image_size():
    save_file(model("test_vit").state_dict(), "own.safetensors")
    state = frozen("test_vit", "own.safetensors").network.snapshot()
    assert torch.equal(state["stem.1.attn.qkv.weight"], model("test_vit").blocks[0].attn.qkv.weight)
    assert state["stem.0.transformer.pos_embed"].shape[1] == 1 + 2 * 2


def test_two_different_models_in_one_file_need_a_choice():
    teacher = model()
    torch.save(
        {"student": model(seed=2).state_dict(), "teacher": under("net.", teacher)}, "own.pth"
    )
    with pytest.raises(osrbench.OsrbenchError, match=r"student, teacher\.net.*weights_key"):
        frozen()
    with pytest.raises(osrbench.OsrbenchError, match="weights_key=tutor is none of"):
        frozen(weights_key="tutor")
    assert_gives_the_features_of(teacher, frozen(weights_key="teacher"))


@pytest.mark.parametrize("registers", [0, 2])
@pytest.mark.parametrize("from_its_trainer", [False, True])
def test_dinov2s_own_layout(registers, from_its_trainer):
    shape = {"img_size": 32, "reg_tokens": registers, "no_embed_class": bool(registers)}
    own, loaded = model("test_vit", **shape), model("test_vit", 2, **shape)
    state = own.state_dict() | {"mask_token": torch.zeros(1, 64)}
    if registers:
        state["register_tokens"] = state.pop("reg_token")
        state["pos_embed"] = torch.cat([torch.zeros(1, 1, 64), state["pos_embed"]], 1)
    if from_its_trainer:
        chunked = {f"backbone.{k}".replace("blocks.", "blocks.0."): v for k, v in state.items()}
        state = {"teacher": chunked | {"dino_head.weight": torch.ones(2)}}
    torch.save(state, "own.pth")
    load_weights(loaded, Path("own.pth"), None, headless=True)
    torch.testing.assert_close(loaded.state_dict(), own.state_dict())


@pytest.mark.parametrize("name", ["test_vit2", "test_vit3"], ids=["fc_norm", "attn_pool"])
def test_a_transformer_keeps_its_trained_pooling(name, tmp_path):
    own = model(name, img_size=32)
    torch.save(own.state_dict(), "own.pth")
    frozen(name).save(tmp_path)
    loaded = create("frozen", backbone=name, weights="gone.pth", image_size=32)
    loaded.load(tmp_path)
    assert_gives_the_features_of(own, loaded)


@pytest.mark.parametrize("name", ["test_vit2", "test_vit3"])
def test_a_model_of_the_first_version_is_pooled_as_it_was(name, tmp_path):
    own = model(name, img_size=32)
    torch.save(own.state_dict(), "own.pth")
    first, loaded = (create("frozen", backbone=name, image_size=32) for _ in range(2))
    first._build(Path("own.pth"), 3, version=1)
    first.save(tmp_path)
    (tmp_path / "network.json").write_text(json.dumps({"classes": 3}))
    loaded.load(tmp_path)
    tokens = own.forward_features(loaded.inputs(GIVEN)).detach()
    expected = torch.cat([tokens[:, 0], tokens[:, own.num_prefix_tokens :].mean(1)], 1)
    np.testing.assert_allclose(loaded.embed(GIVEN).features, expected, atol=1e-4)


def test_a_stated_normalisation_replaces_the_published_one():
    embedder = frozen(weights="random", mean="(0.1, 0.2, 0.3)", std="0.25")
    expected = (GIVEN.pixels() / 255 - [0.1, 0.2, 0.3]) / 0.25
    np.testing.assert_allclose(embedder.inputs(GIVEN).permute(0, 2, 3, 1), expected, atol=1e-5)


def deeper():
    state = model().state_dict()
    return state | {k.replace("1.0.", "1.1."): v for k, v in state.items() if "layer1" in k}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: model("test_vit").state_dict(), "does not fit this backbone: it lacks"),
        (deeper, "the model has no layer1.1"),
        (lambda: model(in_chans=1).state_dict(), r"its conv1.0.weight is \[\d+, 1, 3, 3\]"),
        (lambda: OrderedDict(), "it lacks"),
        (lambda: torch.nn.Linear(1, 1), "holds a torch.nn.modules.linear.Linear"),
        (lambda: {"model": model().state_dict(), "best": np.float64(1)}, "holds a numpy.*scalar"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(content, message):
    torch.save(content(), "own.pth")
    with pytest.raises(osrbench.OsrbenchError, match=message):
        frozen()


def test_torchs_old_format_is_named():
    torch.save(model().state_dict(), "own.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(osrbench.OsrbenchError, match=r"before PyTorch 1\.6.*If you trust the"):
        frozen()


def test_a_cut_off_file_and_a_pipe():
    torch.save(model().state_dict(), "own.pth")
    os.truncate("own.pth", 5000)
    with pytest.raises(osrbench.OsrbenchError, match=r"Cannot read own.pth as weights: \w+Error"):
        frozen()
    os.mkfifo("pipe")
    with pytest.raises(osrbench.OsrbenchError, match="no such file"):
        frozen(weights="pipe")
