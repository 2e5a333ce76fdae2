"""What a detector must do. Each check raises an error that says what to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from osrbench.authoring.toy import CLASSES, WIDTH, toy_features, with_features
from osrbench.authoring.toy_network import toy_network
from osrbench.contracts.detector import Detector
from osrbench.contracts.features import Features
from osrbench.contracts.plugin import Context
from osrbench.errors import OsrbenchError, explain
from osrbench.runner.detection import Answers, ask, fitted, presented

MUTATED = "It writes into the arrays that it is given. Work on a copy, such as `x = x - mean`."


def _known(detector: Detector, count: int, seed: int, width: int = WIDTH) -> Features:
    spaces = (detector.space, *detector.needs)
    return toy_features(np.arange(count) % CLASSES, seed, width=width, spaces=spaces)


def _mixed(detector: Detector, strength: float = 1.0) -> Features:
    """Known samples and, in every fifth row, unknown ones."""
    labels = np.arange(250) % (CLASSES + 1)
    spaces = (detector.space, *detector.needs)
    usual, scaled = (toy_features(labels, 2, s, spaces=spaces) for s in (1.0, strength))
    unknown = (labels == CLASSES)[:, None]
    return with_features(usual, np.where(unknown, scaled.features, usual.features))


def _fit(detector: Detector) -> Detector:
    return fitted(detector, Context(), _known(detector, 800, 0), _known(detector, 120, 1))


def shapes_and_finite_scores(detector: Detector) -> None:
    try:
        ask(_fit(detector), _mixed(detector))
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        raise OsrbenchError(MUTATED) from error


def score_direction(detector: Detector) -> None:
    """Unknowns that are fainter, as strong, or stronger: at least one kind must be found."""
    ready, areas = _fit(detector), []
    for strength in (0.3, 1.0, 3.0):
        samples = _mixed(detector, strength)
        scores = ask(ready, samples).scores
        gaps = scores[samples.labels == CLASSES, None] - scores[samples.labels != CLASSES]
        areas.append(np.sign(gaps).mean() / 2 + 0.5)
    if max(areas) <= 0.9:
        remedy = "Flip the sign" if min(areas) < 0.5 else "Check what fit learns"
        raise OsrbenchError(
            f"AUROC is {max(areas):.2f} on an easy case. {remedy}: "
            "a higher score must mean more novel."
        )


def classification(detector: Detector) -> None:
    samples = _known(detector, 100, 2)
    accuracy = np.mean(ask(_fit(detector), samples).ranking[:, 0] == samples.labels)
    if accuracy <= 0.9:
        raise OsrbenchError(
            f"Top-1 is {accuracy:.2f} on an easy case. Column c of classify must belong to "
            "label c, and be highest for the likeliest class."
        )


def independence_of_the_batch(detector: Detector) -> None:
    ready, samples = _fit(detector), _mixed(detector)
    together = ask(ready, samples)
    alone = [ask(ready, samples.take([row])) for row in range(20)]
    joined = Answers(np.hstack([v.scores for v in alone]), np.vstack([v.ranking for v in alone]))
    if not together.agree(joined, slice(20)):
        raise OsrbenchError(
            "A sample scores differently alone and in a batch. Take every statistic in fit or "
            "tune, and none from the samples being scored."
        )


def independence_of_order(detector: Detector) -> None:
    ready, samples = _fit(detector), _mixed(detector)
    order = np.random.default_rng(0).permutation(len(samples))
    if not ask(ready, samples).agree(ask(ready, samples.take(order)), order):
        raise OsrbenchError(
            "Scores change with the samples' order, or between calls. Return them in the order "
            "given, and keep no state in score."
        )


def determinism(detector: Detector) -> None:
    first, second = (ask(_fit(detector), _mixed(detector)) for _ in range(2))
    if not np.allclose(first.scores, second.scores, rtol=1e-9, atol=0):
        raise OsrbenchError(
            "Two fits give different scores. Seed all chance with self.context.seed."
        )


def untouched_inputs(detector: Detector) -> None:
    """The arrays are read-only, but torch and `setflags` can write to them all the same."""
    inputs = (_known(detector, 800, 0), _known(detector, 120, 1), _mixed(detector))

    def contents() -> list[bytes]:
        return [a.tobytes() for part in inputs for a in (*part.arrays.values(), part.labels)]

    before = contents()
    ask(fitted(detector, Context(), *inputs[:2]), inputs[2])
    if contents() != before:
        raise OsrbenchError(MUTATED)


def untouched_network(detector: Detector) -> None:
    """A network whose weights or statistics drift gives each sample another score."""
    handed = []

    def watched(samples: Features) -> Features:
        def module() -> Any:
            handed.append(network.module())
            return handed[-1]

        network = toy_network(samples.features)
        return samples.replace(network=network._replace(module=module))

    if "network" not in detector.needs:
        return
    known = (watched(_known(detector, 120, seed)) for seed in (0, 1))
    ask(fitted(detector, Context(), *known), watched(_mixed(detector)))
    expected = _mixed(detector).module().state_dict()
    for state in (module.state_dict() for module in handed):
        if not all(name in state and state[name].equal(was) for name, was in expected.items()):
            raise OsrbenchError(
                "It changes the network's weights or batch statistics. Keep the module in "
                "evaluation mode, and alter only a copy.deepcopy of it."
            )


def refitting_from_clean_state(detector: Detector) -> None:
    expected = ask(_fit(detector), _mixed(detector))
    other = _known(detector, 400, 3)
    other = with_features(other, other.features + _mixed(detector).features[CLASSES])
    reused = fitted(detector, Context(), other, other)
    reused.fit(presented(detector, _known(detector, 800, 0)))
    reused.tune(presented(detector, _known(detector, 120, 1)))
    if not expected.agree(ask(reused, _mixed(detector))):
        raise OsrbenchError("An earlier fit shows in the scores. Build all state anew in fit.")


def _degenerate(detector: Detector) -> Iterator[tuple[str, Features]]:
    for count in (10, 60):
        wide = _known(detector, count, 0, width=128)
        features = wide.features.copy()
        features[:, -1], features[:, -2] = 0, features[:, 0]
        yield (
            f"{count} rows of 128 with a zero and a repeated column",
            with_features(wide, features),
        )
    usual = _known(detector, 200, 0)
    yield (
        "a class of one sample",
        usual.take(np.flatnonzero((usual.labels > 0) | (usual.groups == 0))),
    )
    yield "classes of identical samples", with_features(usual, usual.features[usual.labels])
    hidden = np.where((usual.labels == 0)[:, None], usual.features[1], usual.features)
    yield "a class that is never predicted", with_features(usual, hidden)


@contextmanager
def _case(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise OsrbenchError(
            f"With {name}: {explain(error)} Give finite scores, or refuse in fit by raising "
            "osrbench.OsrbenchError with the reason."
        ) from error


def degenerate_training_sets(detector: Detector) -> None:
    for name, train in _degenerate(detector):
        samples = _known(detector, 40, 1, width=train.features.shape[1])
        with _case(name):
            try:
                ready = fitted(detector, Context(), train, samples)
            except OsrbenchError:
                continue
            ask(ready, samples)
            ask(ready, train)


def zero_vector(detector: Detector) -> None:
    samples = _known(detector, 4, 2)
    with _case("a sample of all zeros"):
        ask(_fit(detector), with_features(samples, np.zeros_like(samples.features)))


CHECKS = (
    shapes_and_finite_scores,
    score_direction,
    classification,
    independence_of_the_batch,
    independence_of_order,
    determinism,
    untouched_inputs,
    untouched_network,
    refitting_from_clean_state,
    degenerate_training_sets,
    zero_vector,
)
