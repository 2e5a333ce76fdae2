import numpy as np
import pytest
import torch

from tests.training.test_trainer import CNN, VIT, create, images, train


@pytest.mark.parametrize(
    "options",
    [
        CNN | {"cross_entropy": 1},
        CNN | {"finetune": "partial"},
        VIT | {"cross_entropy": 1, "finetune": "partial", "token_drop": 0.5},
        {},
    ],
)
def test_the_module_gives_what_embed_gives_and_gradients_to_its_inputs(options):
    embedder = train(**options, epochs=1)
    given = images(10, embedder.image_size, 2)
    module, inputs, expected = embedder.module(), embedder.inputs(given), embedder.embed(given)
    outputs = module(inputs.requires_grad_())
    last = "logits" if "cross_entropy" in options else "features"
    assert (module.head is None) == (last == "features")
    np.testing.assert_allclose(outputs.detach(), expected[last], atol=1e-4)
    for name, values in module.outputs(inputs.detach())._asdict().items():
        assert values is None or np.allclose(values, expected[name], atol=1e-4)
    assert torch.autograd.grad(outputs.square().sum(), inputs)[0].flatten(1).any(1).all()
    assert not any(part.training for part in module.modules())

    for parameter in module.parameters():
        parameter.zero_()
    np.testing.assert_array_equal(embedder.embed(given).features, expected.features)


@pytest.mark.parametrize("finetune", ["none", "partial", "full"])
@pytest.mark.parametrize(
    ("backbone", "shapes"),
    [
        ("resnet18", [(64, 16, 16), (64, 8, 8), (128, 4, 4), (256, 2, 2)]),
        ("test_vit", [(5, 64)] * 5),
    ],
)
def test_inner_layers_run_from_early_to_late(backbone, shapes, finetune):
    embedder = create(backbone=backbone, image_size=32, finetune=finetune, precision="bfloat16")
    embedder._build("random", 3)
    module, seen = embedder.module(), []
    for name in module.layers:
        module.get_submodule(name).register_forward_hook(
            lambda _, __, output, name=name: seen.append((name, output.shape[1:], output.dtype))
        )
    module(embedder.inputs(images(10, 32)))
    assert seen == [(n, s, torch.float32) for n, s in zip(module.layers, shapes, strict=True)]
