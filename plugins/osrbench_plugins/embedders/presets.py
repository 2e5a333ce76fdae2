"""Named settings of the one trainer, and the embedder that trains nothing."""

import osrbench

DINOV2 = "Oquab et al., arXiv:2304.07193"


class SnnDinov2(osrbench.Trainer):
    """DINOv2-S with its last four blocks tuned by triplet loss and cross-entropy."""

    citation = DINOV2

    image_size = 224
    cross_entropy = 1.0
    smoothing = 0.05
    finetune = "partial"
    learning_rate = 3e-4
    head_rate_factor = 3.0
    weight_decay = 0.05
    schedule = "one-cycle"
    epochs = 8
    batch_size = 32
    balance = "sample"
    views = 4
    token_drop = 0.75
    checkpoint = "last"


class Softmax(SnnDinov2):
    """The backbone and budget of snn-dinov2, with cross-entropy alone."""

    loss = "none"


class SnnIrn(osrbench.Trainer):
    """The paper's Siamese network on InceptionResNet-V2."""

    backbone = "inception_resnet_v2.tf_in1k"


class SnnResnet152(osrbench.Trainer):
    """The paper's Siamese network on ResNet-152."""

    backbone = "resnet152.a1h_in1k"


class SnnInceptionV4(osrbench.Trainer):
    """The paper's recipe on Inception-V4, which it proposes as future work."""

    backbone = "inception_v4.tf_in1k"


class SnnEmbeddingNet(osrbench.Trainer):
    """The paper's Siamese network on two convolutions, trained from scratch."""

    backbone = "embeddingnet"
    weights = "random"
    normalise = False


class Frozen(osrbench.NetworkEmbedder):
    """The pooled features of any timm backbone, with no training."""

    def family(self) -> osrbench.Family:
        return "frozen"
