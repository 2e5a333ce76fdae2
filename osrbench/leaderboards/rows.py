"""One method's figures: on a task, over its seeds, and over the tasks of a ranking."""

import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from osrbench.leaderboards.tasks import Method, RankedTask
from osrbench.leaderboards.verify import BoardRecord
from osrbench.metrics import catalogue
from osrbench.metrics.bootstrap import interval
from osrbench.metrics.means import over_seeds, over_tasks
from osrbench.records.compare import Difference, paired
from osrbench.records.schema import Metric, Record


@dataclass(frozen=True, eq=False)
class Mean:
    """A method's mean over its seeds on each of some tasks, and then over those tasks."""

    method: Method
    tasks: Mapping[str, RankedTask]
    keys: Sequence[str]
    """The metrics that have rounds. The first is the one that ranks."""

    @cached_property
    def checked(self) -> list[BoardRecord]:
        return [each for task in self.tasks.values() for each in task.methods[self.method]]

    def _over_tasks(
        self, values: np.ndarray | Sequence[np.ndarray] | Sequence[float]
    ) -> np.ndarray:
        return over_tasks(values, [task.dataset for task in self.tasks.values()])

    @cached_property
    def _values(self) -> dict[tuple[str, str], float]:
        return {}

    def value(self, key: str, end: str = "value") -> float:
        """From the figures that the records state."""
        if len(self.checked) == 1:
            return getattr(self.checked[0].record.metrics[key], end)
        if (key, end) not in self._values:
            seeds = (task.methods[self.method] for task in self.tasks.values())
            means = [
                statistics.fmean(getattr(c.record.metrics[key], end) for c in s) for s in seeds
            ]
            self._values[key, end] = float(self._over_tasks(means))
        return self._values[key, end]

    @cached_property
    def rounds(self) -> dict[str, np.ndarray]:
        """Every method's rounds draw the same groups, so they can be subtracted."""
        drawn = [
            {each.record.seed: each.rounds(self.keys) for each in task.methods[self.method]}
            for task in self.tasks.values()
        ]
        return {
            key: self._over_tasks(
                [over_seeds({s: r[key] for s, r in task.items()}, self.method[0]) for task in drawn]
            )
            for key in self.keys
        }

    def _metric(self, key: str) -> Metric:
        if self.value(key) in (0, 1):  # resampling cannot show an error that was never seen
            return Metric(**{end: self.value(key, end) for end in Metric.model_fields})
        return Metric(**interval(self.rounds[key].clip(0, 1)))

    @cached_property
    def metrics(self) -> Mapping[str, Metric]:
        """A single record's are its own, all of them."""
        if len(self.checked) == 1:
            return self.checked[0].record.metrics
        return {key: self._metric(key) for key in self.keys}

    @property
    def figure(self) -> Metric:
        """Of the metric that ranks."""
        return self.metrics[self.keys[0]]

    @cached_property
    def by_seed(self) -> dict[int, float]:
        """The metric that ranks, for each seed that all the tasks have."""
        values = [
            {c.record.seed: c.record.metrics[self.keys[0]].value for c in t.methods[self.method]}
            for t in self.tasks.values()
        ]
        seeds = sorted(set(values[0]).intersection(*values))
        return {seed: float(self._over_tasks([task[seed] for task in values])) for seed in seeds}

    @property
    def deviation(self) -> float | None:
        """The standard deviation of `by_seed`, if there are several."""
        repeated = len(self.checked) > len(self.tasks) and len(self.by_seed) > 1
        return statistics.stdev(self.by_seed.values()) if repeated else None

    def on(self, labels: Collection[str]) -> Mean:
        """The metric that ranks, on some of the tasks."""
        tasks = {label: task for label, task in self.tasks.items() if label in labels}
        return Mean(self.method, tasks, self.keys[:1])

    @cached_property
    def cells(self) -> dict[str, Mean]:
        """The metric that ranks, on each task."""
        return {k: Mean(self.method, {k: task}, self.keys[:1]) for k, task in self.tasks.items()}

    @cached_property
    def worst(self) -> str:
        """The label of the task on which it does worst."""
        key = self.keys[0]
        return min(self.cells, key=lambda t: catalogue.sign(key) * self.cells[t].value(key))


@dataclass(frozen=True, eq=False)
class Row(Mean):
    """A method in a ranking. One that lacks a task has no rank, and its mean is not comparable."""

    rank: int | None = None
    tied: bool = False
    """Whether a paired test cannot tell it from the best. True of the best itself."""
    mean_rank: float | None = None
    held_back: Mean | None = None
    """Over the tasks that are not for development, if the ranking has both kinds."""
    missing: Sequence[str] = ()

    @property
    def embedder(self) -> str:
        return self.method[0]

    @property
    def detector(self) -> str:
        return self.method[1]

    @property
    def title(self) -> str:
        return " + ".join(self.method)

    @property
    def records(self) -> list[Record]:
        return [each.record for each in self.checked]

    @property
    def record(self) -> Record:
        """That of its first task and lowest seed."""
        return self.checked[0].record

    @property
    def seeds(self) -> list[int]:
        return sorted({record.seed for record in self.records})

    @property
    def features(self) -> str:
        """Where they came from: published, supplied or trained, or several of these."""
        return ", ".join(sorted({record.source.origin for record in self.records}))

    @property
    def copy(self) -> str:
        """Which pixels it was measured on."""
        datasets = (record.dataset for record in self.records)
        return ", ".join(dict.fromkeys(f"{d.copy_kind} {d.fingerprint[:6]}" for d in datasets))


def difference(first: Mean, second: Mean, key: str) -> Difference:
    gap = first.rounds[key] - second.rounds[key]
    return paired(first.metrics, second.metrics, {key: gap})[key]
