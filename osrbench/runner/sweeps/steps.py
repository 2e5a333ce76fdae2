"""The steps of a job. Each is safe to repeat, and a worker runs the same ones as a laptop."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.errors import OsrbenchError, explain
from osrbench.features.embedded import Fit
from osrbench.records.store import load_intact
from osrbench.runner.pipeline import DetectorsFailed, by_record_name, run, set_up
from osrbench.runner.selection import select, unmet_needs
from osrbench.runner.sweeps.plan import Job


@dataclass(frozen=True)
class Outcome:
    """Where one job stands: a dataset, an embedder and a seed, with its detectors."""

    title: str
    board: str | None = None
    folds: int = 0
    skipped: list[Path] = field(default_factory=list)
    """The records that were there already."""
    made: list[Path] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)
    """The detectors that have no record yet."""
    failures: list[str] = field(default_factory=list)

    @property
    def runnable(self) -> bool:
        """Whether its task could be set up, and has work left."""
        return bool(self.folds and self.pending)

    def failed(self, error: BaseException) -> Outcome:
        problems = error.problems if isinstance(error, OsrbenchError) else [explain(error)]
        return replace(self, failures=[*self.failures, *problems])


def list_pending(job: Job, download: bool = True) -> Outcome:
    """Which records a job lacks. A detector that cannot run does not hold up the others."""
    try:
        experiment, out = set_up(job.arguments, job.board, job.out, pixels=False, download=download)
    except Exception as error:
        return Outcome(job.title, pending=job.detectors).failed(error)
    outcome = Outcome(job.title, None if job.out else job.board, len(experiment.task.parts))
    seen = set()
    for spec in job.detectors:
        for each in registry.installed("detector") if spec == "all" else [spec]:
            try:
                detector = registry.create(Detector, each)
                if spec == "all" and unmet_needs(detector, experiment):
                    continue
                [name] = by_record_name(experiment, select([detector], False, experiment)[0])
                if name in seen:
                    continue
                seen.add(name)
                if (out / name).exists():
                    outcome.skipped.append(load_intact(out / name).folder)
                else:
                    outcome.pending.append(each)
            except Exception as error:
                outcome = outcome.failed(error)
    return outcome


def train(job: Job, fold: int) -> None:
    """Put one fold's features in the cache."""
    Fit(set_up(job.arguments, job.board, job.out)[0], fold).features()


def score(job: Job, outcome: Outcome) -> Outcome:
    """Write the pending records, training first on any fold that the cache lacks."""
    try:
        records = run(detector=outcome.pending, board=job.board, out=job.out, **job.arguments)
    except DetectorsFailed as error:
        records, outcome = list(error.records), outcome.failed(error)
    except Exception as error:
        return outcome.failed(error)
    return replace(outcome, made=[record.folder for record in records], pending=[])
