"""Fit a detector and ask it about samples, checking all that it answers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np

from osrbench.arithmetic import exact_float32, repeatable_gradients
from osrbench.contracts.detector import Detector
from osrbench.contracts.features import Features
from osrbench.contracts.plugin import Context
from osrbench.errors import OsrbenchError
from osrbench.threads import in_place_of_blas_threads, slices

SPOT_CHECKS = 8
RANKED_AT_ONCE = 4096


@dataclass(frozen=True)
class Answers:
    scores: np.ndarray
    ranking: np.ndarray
    """N x 3 class numbers, likeliest first. With two classes, N x 2."""

    def agree(self, again: Answers, rows: np.ndarray | slice = slice(None)) -> bool:
        """Whether `again` repeats these rows, up to rounding."""
        tolerance = 1e-3 * np.ptp(self.scores) + 1e-5 * np.abs(self.scores[rows])
        same_class = self.ranking[rows, 0] == again.ranking[:, 0]
        close = np.abs(self.scores[rows] - again.scores) <= tolerance
        return bool(close.all() and same_class.mean() > 0.8)


def presented(detector: Detector, samples: Features) -> Features:
    """The samples with the detector's chosen space as their embeddings."""
    return samples.replace(embeddings=samples[detector.space])


@contextmanager
def _exactly(detector: Detector) -> Iterator[None]:
    with ExitStack() as settings:
        if "network" in detector.needs:
            settings.enter_context(exact_float32())
            settings.enter_context(repeatable_gradients(detector.context.device))
        yield


def fitted(detector: Detector, context: Context, train: Features, validation: Features) -> Detector:
    """A fitted copy. The detector that was passed in stays as it is."""
    detector = detector.fresh(context)
    with _exactly(detector):
        detector.fit(presented(detector, train))
        detector.tune(presented(detector, validation))
    return detector


def ask(detector: Detector, samples: Features) -> Answers:
    hidden = presented(detector, samples).replace(labels=None, groups=None)
    with _exactly(detector):
        scores = np.asarray(detector.score(hidden), dtype=np.float64)
        classes = np.asarray(detector.classify(hidden), dtype=np.float64)
    if scores.shape != (len(samples),):
        raise OsrbenchError(f"score gave shape {scores.shape} in place of ({len(samples)},).")
    if bad := int((~np.isfinite(scores)).sum()):
        raise OsrbenchError(f"score gave NaN or infinity for {bad} of {len(samples)} samples.")
    if classes.shape != samples.logits.shape:
        raise OsrbenchError(
            f"classify gave shape {classes.shape} in place of {samples.logits.shape}."
        )
    if np.isnan(classes).any():
        raise OsrbenchError("classify gave NaN.")
    ranking = np.empty(classes[:, :3].shape, np.intp)

    def rank(rows: slice) -> None:
        ranking[rows] = np.lexsort((-samples.logits[rows], -classes[rows]))[:, :3]

    in_place_of_blas_threads(rank, slices(len(samples), RANKED_AT_ONCE))
    return Answers(scores, ranking)


def require_independence(detector: Detector, samples: Features, answers: Answers) -> None:
    """Ask again about a few of the samples, apart from the others and in another order."""
    rows = np.unique(np.linspace(0, len(samples) - 1, SPOT_CHECKS, dtype=int))[::-1]
    if not answers.agree(ask(detector, samples.take(rows)), rows):
        raise OsrbenchError(
            "A sample's score or class depends on the others that are scored with it. Take every "
            "statistic in fit or tune, and none from the samples being scored."
        )
