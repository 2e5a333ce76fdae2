"""Paired differences. Records of one task draw the same groups in every bootstrap round."""

from dataclasses import dataclass

from osrbench.errors import OsrbenchError
from osrbench.metrics import catalogue
from osrbench.metrics.bootstrap import interval
from osrbench.records.schema import Metric, Record
from osrbench.records.verify import VerifiedRecord


@dataclass(frozen=True)
class Difference:
    """The first figure less the second, with its 95% interval."""

    first: Metric
    second: Metric
    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is on that side of zero, and otherwise 0."""
        return (self.low > 0) - (self.high < 0)


def _task_of(record: Record) -> str:
    options = record.protocol.options
    return (
        f"{record.dataset.name}, {record.task.split}, {options.folds} of the folds, "
        f"split seed {options.split_seed}, task {record.task.hash[:8]}"
    )


def require_one_task(first: VerifiedRecord, second: VerifiedRecord) -> None:
    ours, theirs = first.record, second.record
    if ours.task.hash != theirs.task.hash:
        raise OsrbenchError(
            f"{ours.name} ({_task_of(ours)}) and {theirs.name} ({_task_of(theirs)}) are of "
            "different tasks. Run both with the same dataset, split and unknown classes."
        )
    if first.samples != second.samples:
        raise OsrbenchError(
            f"{ours.name} and {theirs.name} state one task, and have scored different samples."
        )


def difference(first: VerifiedRecord, second: VerifiedRecord, key: str) -> Difference:
    gap = interval(first.rounds[key] - second.rounds[key])
    return Difference(first.record.metrics[key], second.record.metrics[key], **gap)


def differences(first: VerifiedRecord, second: VerifiedRecord) -> dict[str, Difference]:
    require_one_task(first, second)
    theirs = {(far.name, far.hash) for far in second.record.far}
    others = {f.name for f in first.record.far if (f.name, f.hash) not in theirs}
    return {
        key: difference(first, second, key)
        for key in first.record.metrics
        if key in second.record.metrics and catalogue.parse(key).set not in others
    }
