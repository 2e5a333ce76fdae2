import osrbench


def test_conforms():
    osrbench.check_plugin("my-objective:backbone=embeddingnet,weights=random,image_size=16")
