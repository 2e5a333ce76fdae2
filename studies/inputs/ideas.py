"""Ways to join PAD-UFES-20's eight complete columns to snn-dinov2, on the development tasks.

    python -m studies.inputs.ideas

It needs the dataset's table and no images, and writes ideas.csv beside itself. Each idea changes
one thing about the shipped fusion.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

import osrbench
from osrbench.contracts import registry
from osrbench.features.fusion import SPACES, encode, fit_fusion
from osrbench.features.probe import fit_probe, with_head
from osrbench.leaderboards.board import load_board
from osrbench.metrics.probabilities import fit_calibration
from osrbench.runner.detection import ask, fitted
from osrbench.runner.planning import plan

HERE = Path(__file__).resolve().parent
SUITE = HERE.parents[1] / "leaderboards/skin/pad-ufes-20"
DEVELOPMENT = ("NEV", "SCC", "SEK")
DETECTORS = ("knn-fusion", "energy")


@dataclass(frozen=True)
class Case:
    """One task. Each list has training, validation, test and the faces."""

    images: list
    values: list
    labels: np.ndarray
    """Of the test samples, with -1 for the held-out class."""

    @classmethod
    def of(cls, name):
        source = plan({"features": "snn-dinov2", "input": "all"}, load_board(SUITE / name)).source
        parts, task = source.unfused.features(0).parts, source.task
        labels = pd.Index(task.classes).get_indexer(task.rows(0, "test")["label"])
        return cls([*parts.values()], [source.values(0, part) for part in parts], labels)

    @cached_property
    def fusion(self):
        return fit_fusion(*self.images[:2], self.values[0])

    def fused(self, **changes):
        fuse = self.fusion.model_copy(update=changes)
        return [*map(fuse, self.images, self.values, strict=True)]

    def encoded(self):
        return [encode(self.fusion.columns, values) for values in self.values]

    def edited(self, edit):
        return replace(self, values=[*map(edit, self.values)]).fused()


def scaled(factor):
    return lambda case: case.fused(scales={k: factor * v for k, v in case.fusion.scales.items()})


def evidence_alone(case):
    """The encoded inputs lie between the image's part and the evidence."""
    count = case.encoded()[0].shape[1]
    cut = {name: case.images[0][name].shape[1] + np.arange(count) for name in SPACES}
    return [
        part.replace(**{name: np.delete(part[name], cut[name], 1) for name in SPACES})
        for part in case.fused()
    ]


def uncalibrated(case):
    offset = fit_calibration(case.images[1].logits, case.images[1].labels)["offset"]
    return case.fused(trust=1.0, bias=case.fusion.bias - offset)


def one_probe(case):
    parts = case.fused()
    head = fit_probe(parts[0].features, parts[0].labels)
    return [with_head(part, head) for part in parts]


def trees(case):
    encoded, labels = case.encoded(), case.images[0].labels
    forest = ExtraTreesClassifier(200, min_samples_leaf=5, class_weight="balanced", random_state=0)
    forest.fit(encoded[0], labels)
    logs = [np.log(forest.predict_proba(each) + 0.003) for each in encoded]
    calibration = fit_calibration(case.images[1].logits, case.images[1].labels)
    images = [part.logits * calibration["scale"] + calibration["offset"] for part in case.images]
    return [
        part.replace(logits=image + log - log.mean(1, keepdims=True))
        for part, image, log in zip(case.fused(), images, logs, strict=True)
    ]


IDEAS = {
    "The image alone": lambda case: case.images,
    "As described above": Case.fused,
    "Half the spread for what is appended": scaled(0.5),
    "Twice the spread for what is appended": scaled(2),
    "The evidence not appended": lambda case: case.fused(gain=0.0),
    "The encoded inputs not appended": evidence_alone,
    "The image's logits not calibrated": uncalibrated,
    "One linear probe on the joined features": one_probe,
    "Extra trees in place of the regression": trees,
    "UNK read as False": lambda case: case.edited(lambda v: v.replace("unk", "false")),
    "Without grew and changed": lambda c: c.edited(lambda v: v.drop(columns=["grew", "changed"])),
}


def figures(case, parts, name):
    train, validation, test, faces = parts
    detector = registry.create(osrbench.Detector, name)
    detector = fitted(detector, osrbench.Context(), train, validation)
    answers, known = ask(detector, test), case.labels >= 0
    threshold = osrbench.calibrate(ask(detector, validation).scores, 0.05)
    return {
        "top1": np.mean(answers.ranking[known, 0] == case.labels[known]),
        "auroc": roc_auc_score(~known, answers.scores),
        "faces": np.mean(ask(detector, faces).scores > threshold),
    }


if __name__ == "__main__":
    rows = []
    for task in DEVELOPMENT:
        case = Case.of(task)
        for idea, make in IDEAS.items():
            parts = make(case)
            about = {"idea": idea, "task": task}
            rows += [about | {"detector": d} | figures(case, parts, d) for d in DETECTORS]
    table = pd.DataFrame(rows)
    table.to_csv(HERE / "ideas.csv", index=False, float_format="%.4f")
    means = 100 * table.groupby(["detector", "idea"]).mean(numeric_only=True)
    print(means.round(1).to_string())
