"""Carry out a plan."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from osrbench.console import say
from osrbench.runner.sweeps import steps
from osrbench.runner.sweeps.cluster import on_cluster
from osrbench.runner.sweeps.plan import Job, read_plan
from osrbench.runner.sweeps.steps import Outcome


def _locally(jobs: Sequence[Job], dry_run: bool) -> Iterator[tuple[int, Outcome]]:
    for number, job in enumerate(jobs):
        outcome = steps.list_pending(job, download=not dry_run)
        yield number, steps.score(job, outcome) if outcome.runnable and not dry_run else outcome


def sweep(
    plan: str | Path,
    out: str | Path | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
) -> list[Outcome]:
    """Write every record of a plan that is not there yet, and say how each job ended.

    A job that fails does not stop the others: look at each outcome's `failures`.
    """
    plan = Path(plan).expanduser()
    jobs = read_plan(plan, Path(out) if out else None)
    ending = on_cluster(plan, jobs, scheduler, dry_run) if scheduler else _locally(jobs, dry_run)
    outcomes = {}
    for number, outcome in ending:
        outcomes[number] = outcome
        if not dry_run:
            failed = "".join(f"\n  Failed: {failure}" for failure in outcome.failures)
            say(f"[{len(outcomes)}/{len(jobs)}] {outcome.title}: {len(outcome.made)} made{failed}")
    return [outcomes[number] for number in range(len(jobs))]
