"""The steps of a job. Each is safe to repeat, and a worker runs the same ones as a laptop."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from osrbench.errors import OsrbenchError, explain
from osrbench.leaderboards.board import load_board
from osrbench.records.store import load_intact
from osrbench.runner.completion import complete
from osrbench.runner.placing import Placement, destination, place
from osrbench.runner.planning import Experiment, choose_detectors, plan
from osrbench.runner.sweeps.plan import Job
from osrbench.storage import atomic, cache


@dataclass(frozen=True)
class Outcome:
    """Where one job stands: a dataset, an embedder and a seed, with its detectors."""

    title: str
    board: str | None = None
    folds: int = 0
    skipped: list[Path] = field(default_factory=list)
    """The records that were there already."""
    kept: list[str] = field(default_factory=list)
    """The detectors among those whose record on the board other code or libraries made."""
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


def _plan(job: Job, **how: bool) -> tuple[Experiment, list[Placement], Outcome]:
    """The experiment, the detectors that lack a record, and where the job stands."""
    board = load_board(job.board) if job.board else None
    out = destination(board, job.out)
    experiment = plan(job.arguments, board, atomic.unwritable(out), **how)
    experiment.require_place(out)
    outcome = Outcome(job.title, None if job.out else job.board, experiment.request.folds)
    detectors = choose_detectors(job.detectors, experiment, outcome.failures)
    placed = {each.folder: each for each in (place(experiment, d, out) for d in detectors)}
    pending = [each for each in placed.values() if not (each.holders or each.folder.exists())]
    for each in placed.values():
        if each not in pending:
            outcome.skipped.append(load_intact([*each.holders, each.folder][0]).folder)
    outcome.kept.extend(each.about.name for each in placed.values() if each.holders)
    return experiment, pending, replace(outcome, pending=[each.about.spec() for each in pending])


def list_pending(job: Job, download: bool = True) -> Outcome:
    """Which records a job lacks. A detector that cannot run does not hold up the others."""
    try:
        return _plan(job, pixels=False, download=download)[2]
    except (Exception, SystemExit) as error:
        return Outcome(job.title, pending=job.detectors).failed(error)


def train(job: Job, fold: int) -> None:
    """Put one fold's features in the cache."""
    _plan(job)[0].source.features(fold)


def score(job: Job, outcome: Outcome) -> Outcome:
    """Write the pending records, training first on any fold that the cache lacks."""
    try:
        with cache.bounded():
            experiment, pending, outcome = _plan(job)
            records = complete(experiment, pending, outcome.failures, {})
    except (Exception, SystemExit) as error:
        return outcome.failed(error)
    return replace(outcome, made=[record.folder for record in records], pending=[])
