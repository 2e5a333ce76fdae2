"""Set a model's thresholds and calibration from samples that it was not trained on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from osrbench.contracts.detector import Detector
from osrbench.contracts.features import Features
from osrbench.deployment.layout import Guard, Rules
from osrbench.metrics.probabilities import fit_calibration, probabilities
from osrbench.metrics.protected import members
from osrbench.metrics.referral import referral_thresholds
from osrbench.metrics.threshold import calibrate
from osrbench.records.precision import cut
from osrbench.records.referrals import shortfall
from osrbench.runner.chances import CHANCE_BITS, chance_of
from osrbench.runner.detection import ask
from osrbench.storage.hashing import plain


@dataclass(frozen=True)
class HeldOut:
    """What one fitted model makes of labelled samples of its classes."""

    samples: Features
    predicted: np.ndarray
    rejected: np.ndarray
    threshold: float
    calibration: dict[str, np.ndarray]

    @classmethod
    def of(cls, detector: Detector, samples: Features, reject_rate: float) -> HeldOut:
        answers, threshold = ask(detector, samples), detector.fixed_threshold()
        if threshold is None:
            threshold = calibrate(answers.scores, reject_rate)
        calibration = fit_calibration(samples.logits, samples.labels)
        rejected = answers.scores > threshold
        return cls(samples, answers.ranking[:, 0], rejected, float(threshold), calibration)

    def chance(self, name: str, classes: Sequence[str]) -> np.ndarray:
        chances = probabilities(self.samples.logits, self.calibration)
        return cut(chance_of(name, chances, classes), CHANCE_BITS)


def _by_rank(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The values of `scale` that have the same ranks. Two networks agree on no more than that."""
    below = np.sort(values).searchsorted(values)
    return np.sort(scale)[below * len(scale) // len(values)]


def _guard(name: str, rate: float, classes: Sequence[str], models: Sequence[HeldOut]) -> Guard:
    ours = np.isin(classes, members(name, classes))
    if not ours.any():
        return Guard(name=name, rate=rate, threshold=None, groups=0)
    chances = [each.chance(name, classes) for each in models]
    chance = np.concatenate([_by_rank(each, chances[0]) for each in chances])
    member = np.concatenate([ours[each.samples.labels] for each in models])
    caught = np.concatenate([ours[each.predicted] | each.rejected for each in models])
    groups = np.concatenate([each.samples.groups for each in models])
    order = np.argsort(chance, kind="stable")
    chance, member, caught, groups = (v[order] for v in (chance, member, caught, groups))
    once = np.ones((groups.max() + 1, 1))
    [threshold] = referral_thresholds(chance, member, groups, once, caught[member, None], rate)
    return Guard(name=name, rate=rate, threshold=threshold, groups=len(np.unique(groups[member])))


def set_rules(
    models: Sequence[HeldOut], classes: Sequence[str], rates: Mapping[str, float]
) -> Rules:
    """For the first model. The others, trained alike, lend it their protected samples."""
    return Rules(
        threshold=models[0].threshold,
        calibration=plain(models[0].calibration),
        protections=[_guard(name, rate, classes, models) for name, rate in rates.items()],
    )


def in_words(rules: Rules, source: HeldOut) -> Iterator[str]:
    """For the model card."""
    yield (
        f"A score above {rules.threshold:.4g} means a new class. That rejects "
        f"{source.rejected.mean():.1%} of {len(source.rejected):,} known samples that the model "
        "was not trained on. The same samples calibrated its probabilities."
    )
    for each in rules.protections:
        if each.threshold is not None:
            yield (
                f"A sample is referred from a probability of {each.threshold:.3g} for {each.name}, "
                f"to name or refer {100 * each.rate:g}% of it. That rests on {each.groups:,} "
                "independent samples of it."
            )
            yield from shortfall(each.name, each.rate, each.groups)
