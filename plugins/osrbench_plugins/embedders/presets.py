"""Named settings of the Siamese network, and the embedder that trains nothing."""

import osrbench
from osrbench_plugins.embedders.siamese import Siamese

DINOV2 = "Oquab et al., arXiv:2304.07193"


class SnnDinov2(Siamese):
    """DINOv2-S with its last four blocks tuned by triplet loss and cross-entropy."""

    citation = DINOV2

    cross_entropy = 1.0
    smoothing = 0.05


class Softmax(SnnDinov2):
    """The backbone and budget of snn-dinov2, with cross-entropy alone."""

    loss = "none"


class SnnEnsemble(osrbench.Ensemble, SnnDinov2):
    """Several networks like snn-dinov2 on one frozen stem, with their spaces joined."""

    citation = DINOV2


class PaperRecipe(Siamese):
    image_size = 128
    finetune = "full"
    learning_rate = 1e-4
    head_rate_factor = 1.0
    weight_decay = 0.0
    schedule = "constant"
    epochs = 50
    batch_size = 128
    balance = "flips"
    views = 1
    token_drop = 0.0
    checkpoint = "balanced-accuracy"


class SnnIrn(PaperRecipe):
    """The paper's Siamese network on InceptionResNet-V2."""

    backbone = "inception_resnet_v2.tf_in1k"


class SnnResnet152(PaperRecipe):
    """The paper's Siamese network on ResNet-152."""

    backbone = "resnet152.a1h_in1k"


class SnnInceptionV4(PaperRecipe):
    """The paper's recipe on Inception-V4, which it proposes as future work."""

    backbone = "inception_v4.tf_in1k"


class SnnEmbeddingNet(PaperRecipe):
    """The paper's Siamese network on two convolutions, trained from scratch."""

    backbone = "embeddingnet"
    weights = "random"
    normalise = False


class Frozen(osrbench.NetworkEmbedder):
    """The pooled features of any backbone, with no training."""

    def family(self) -> osrbench.Family:
        return "frozen"
