"""Carry out a plan."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from osrbench.console import say
from osrbench.runner.sweeps import steps
from osrbench.runner.sweeps.cluster import on_cluster
from osrbench.runner.sweeps.plan import Job, read_plan
from osrbench.runner.sweeps.steps import Outcome
from osrbench.runner.variants import variants
from osrbench.storage.paths import expanded


def _by_task(job: Job, dry_run: bool) -> list[Job]:
    """One job for each board of a suite, or for each class that is held out in turn."""
    tasks = variants(job.arguments, job.board, download=not dry_run)
    return [
        replace(
            job,
            title=f"{job.title}, {task.name}" if len(tasks) > 1 else job.title,
            board=str(task.board) if task.board else None,
            arguments=job.arguments | task.changes,
        )
        for task in tasks
    ]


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
    plan = expanded(plan)
    jobs = [
        each
        for job in read_plan(plan, Path(out) if out else None)
        for each in _by_task(job, dry_run)
    ]
    ending = on_cluster(plan, jobs, scheduler, dry_run) if scheduler else _locally(jobs, dry_run)
    outcomes = {}
    for number, outcome in ending:
        outcomes[number] = outcome
        if outcome.kept:
            say(f"{outcome.title}: kept {len(outcome.kept)} records of other code or libraries.")
        if not dry_run:
            failed = "".join(f"\n  Failed: {failure}" for failure in outcome.failures)
            say(f"[{len(outcomes)}/{len(jobs)}] {outcome.title}: {len(outcome.made)} made{failed}")
    return [outcomes[number] for number in range(len(jobs))]
