import numpy as np
import pytest

import osrbench
from tests.training.test_trainer import CNN, SMALL, VIT, create, embed, images

TINY = SMALL | VIT | {"weights": "random", "precision": "float32", "members": 2}


def fitted(**options):
    ensemble = create("snn-ensemble", **TINY | options)
    ensemble.fit(images(40, 32), images(20, 32, 1))
    return ensemble


@pytest.fixture(scope="module")
def mixed():
    return fitted(second_backbone=CNN["backbone"])


def test_members_differ_and_their_logits_are_averaged(mixed):
    parts = [member.network.embed(images(10, 32, 2)) for member in mixed._networks]
    assert [member.backbone for member in mixed._networks] == ["test_vit"] * 2 + ["test_resnet"]
    assert not np.allclose(parts[0].logits, parts[1].logits)
    np.testing.assert_allclose(embed(mixed).logits, sum(p.logits for p in parts) / 3, atol=1e-6)


def test_the_joined_head_gives_the_logits_and_embeddings_keep_unit_length(mixed):
    joined = embed(mixed)
    again = joined.features @ joined.head_weight.T + joined.head_bias
    np.testing.assert_allclose(again, joined.logits, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(joined.embeddings, axis=1), 1, atol=1e-5)


def test_a_loaded_ensemble_embeds_alike(mixed, tmp_path):
    mixed.save(tmp_path)
    loaded = mixed.fresh(osrbench.Context())
    loaded.load(tmp_path)
    np.testing.assert_array_equal(embed(loaded).features, embed(mixed).features)


def test_two_seeds_share_no_member():
    ensembles = (create("snn-ensemble", osrbench.Context(seed), **TINY) for seed in (0, 1))
    seeds = [member.context.seed for each in ensembles for member in each._unfitted()]
    assert len(set(seeds)) == 4


def test_the_twin_of_snn_plus_differs_in_its_loss_alone():
    snn, twin = create("snn-plus"), create("softmax-plus")
    assert {name for name, value in snn.options.items() if twin.options[name] != value} == {"loss"}
    assert (twin.loss, twin.members) == ("none", 3)
