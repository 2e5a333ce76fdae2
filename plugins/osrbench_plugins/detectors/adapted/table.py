"""The former names of the entry points."""

# ruff: noqa: F401, I001
from osrbench_plugins.detectors.shaping import Ash as ash
from osrbench_plugins.detectors.shaping import Dice as dice
from osrbench_plugins.detectors.shaping import Lts as lts
from osrbench_plugins.detectors.shaping import React as react
from osrbench_plugins.detectors.shaping import Scale as scale
from osrbench_plugins.detectors.shaping import Vra as vra
from osrbench_plugins.detectors.softmax import Msp as msp
from osrbench_plugins.detectors.softmax import Entropy as entropy
from osrbench_plugins.detectors.softmax import Gen as gen
from osrbench_plugins.detectors.softmax import KlMatching as kl_matching
from osrbench_plugins.detectors.softmax import TemperatureScaling as temperature_scaling
from osrbench_plugins.detectors.logits import Energy as energy
from osrbench_plugins.detectors.logits import MaxLogit as max_logit
from osrbench_plugins.detectors.gaussian import Mahalanobis as mahalanobis
from osrbench_plugins.detectors.gaussian import RelativeMahalanobis as relative_mahalanobis
from osrbench_plugins.detectors.gaussian import Gmm as gmm
from osrbench_plugins.detectors.subspace import Vim as vim
from osrbench_plugins.detectors.subspace import Pnml as pnml
from osrbench_plugins.detectors.head import She as she
from osrbench_plugins.detectors.head import Nci as nci
from osrbench_plugins.detectors.head import Fdbd as fdbd
from osrbench_plugins.detectors.similarity import KnnDistance as knn_distance
from osrbench_plugins.detectors.similarity import NnGuide as nnguide
