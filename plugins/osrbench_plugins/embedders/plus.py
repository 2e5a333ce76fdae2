"""The slower recipe and its twin. docs/method.md says what has been measured."""

from osrbench_plugins.embedders.presets import DINOV2, SnnEnsemble


class SnnPlus(SnnEnsemble):
    """Three networks like snn-dinov2, tuned at a third of its rate on twice its tokens."""

    citation = DINOV2

    learning_rate = 1e-4
    head_rate_factor = 10.0
    token_drop = 0.5


class SoftmaxPlus(SnnPlus):
    """The ensemble and budget of snn-plus, with cross-entropy alone."""

    loss = "none"
