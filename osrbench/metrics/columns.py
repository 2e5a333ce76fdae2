"""A scores table as arrays of numbers, on which checks and metrics are quick."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from osrbench.metrics.draws import Sources
from osrbench.metrics.figures import SAMPLE, Fold

type Scores = pd.DataFrame | Columns


class Columns:
    def __init__(self, scores: pd.DataFrame) -> None:
        self.scores = scores
        self._coded: dict[str, tuple[np.ndarray, list[str]]] = {}

    @classmethod
    def of(cls, scores: Scores) -> Columns:
        return scores if isinstance(scores, Columns) else cls(scores)

    def coded(self, column: str) -> tuple[np.ndarray, list[str]]:
        """A number for each row's text, and the texts in the order of their numbers."""
        if column not in self._coded:
            codes, texts = self.scores[column].array.factorize(use_na_sentinel=False)
            self._coded[column] = codes, texts.tolist()
        return self._coded[column]

    def places(self, column: str, names: Sequence[str]) -> np.ndarray:
        """Where each row's text is among the names, or -1."""
        (codes, texts), place = self.coded(column), {name: n for n, name in enumerate(names)}
        return np.array([place.get(text, -1) for text in texts], int)[codes]

    def has(self, column: str, *names: str) -> np.ndarray:
        return self.places(column, names) >= 0

    def texts(self, column: str, rows: np.ndarray) -> list[str]:
        """Those that these rows have, in order."""
        codes, texts = self.coded(column)
        return sorted(texts[code] for code in np.flatnonzero(np.bincount(codes[rows])))

    @cached_property
    def score(self) -> np.ndarray:
        return self.scores["score"].to_numpy(float)

    @cached_property
    def fold(self) -> np.ndarray:
        return self.scores["fold"].to_numpy()

    @cached_property
    def test(self) -> np.ndarray:
        return self.has("part", "test")

    @cached_property
    def known(self) -> np.ndarray:
        return self.has("set", "known")

    @cached_property
    def classes(self) -> list[str]:
        return sorted({*self.texts("label", self.known), *self.coded("predicted")[1]})

    @cached_property
    def groups(self) -> tuple[np.ndarray, Sources]:
        """A row of the weights for each sample, and the groups that those rows stand for.

        The dataset is one source and each far set another, so adding a far set moves no other
        figure.
        """
        numbers, rows = self.scores["group"].to_numpy(), np.empty(len(self.scores), int)
        far = sorted(set(self.coded("set")[1]) - {"known", "near"})
        source, sources, count = self.places("set", far), [], 0
        for place, name in enumerate(["", *far], -1):
            groups, inverse = np.unique(numbers[source == place], return_inverse=True)
            rows[source == place], count = inverse + count, count + len(groups)
            whole = groups if groups.dtype.kind in "iu" else np.arange(len(groups))
            sources.append((name, whole.astype(np.int64).tobytes()))
        return rows, tuple(sources)

    def folds(self, among: np.ndarray | None = None) -> dict[int, Fold]:
        """Test rows outside `among` get the last row of the weights, which is zero."""
        label, first, second, third = (
            self.places(name, self.classes) for name in ("label", "predicted", "second", "third")
        )
        validation, samples = self.has("part", "validation"), np.empty(len(label), SAMPLE)
        samples["score"], samples["label"], samples["predicted"] = self.score, label, first
        samples["group"] = np.where(among is None or among | validation, self.groups[0], -1)
        samples["in_top3"] = (label == first) | (label == second) | (label == third)
        order, folds = np.argsort(self.score, kind="stable"), {}

        def of(rows: np.ndarray) -> np.ndarray:
            return samples.take(order[rows[order]])

        for number in np.unique(self.fold).tolist():
            test = self.test & (here := self.fold == number)
            sets = sorted(self.texts("set", test & ~self.known), key=lambda name: name != "near")
            unknown = {name: of(test & self.has("set", name)) for name in sets}
            folds[number] = Fold(
                self.classes, of(here & validation), of(test & self.known), unknown
            )
        return folds
