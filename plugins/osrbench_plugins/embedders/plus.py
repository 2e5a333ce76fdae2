"""The stronger, slower recipe. docs/method.md says what each part earns."""

import osrbench
from osrbench_plugins.embedders.presets import DINOV2, SnnDinov2


class SnnPlus(osrbench.Ensemble, SnnDinov2):
    """An ensemble of networks like snn-dinov2."""

    citation = DINOV2


class SoftmaxPlus(SnnPlus):
    """The backbones and budget of snn-plus, with cross-entropy alone."""

    loss = "none"
