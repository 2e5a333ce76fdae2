"""Run jobs on Dask distributed: one step for each fold's training, and one for the detectors."""

import os
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits
lazy import distributed
lazy import torch

from osrbench.console import say
from osrbench.errors import OsrbenchError
from osrbench.runner.sweeps import steps
from osrbench.runner.sweeps.plan import Job
from osrbench.runner.sweeps.steps import Outcome

CONNECT_SECONDS = 15
NOT_SHARED = "must see the same files under the same paths, as on a shared file system."

_one_at_a_time = threading.Lock()


def _as_here(
    plan: Path, threads: int, step: Callable[..., Any], *arguments: Any, after: object = ()
) -> Any:
    """Run a step on a worker as the sweep's own process would. `after` only orders the steps.

    Training draws from torch's one generator, and its rounding depends on the thread count.
    """
    if not plan.exists():
        raise OsrbenchError(f"A worker cannot see {plan}. The sweep and its workers {NOT_SHARED}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with _one_at_a_time, threadpool_limits(threads := min(threads, cores or 1)):
        torch.set_num_threads(threads)
        return step(*arguments)


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError:
        raise OsrbenchError(
            "--scheduler needs the 'cluster' extra: pip install '.[cluster]' in osrbench's folder."
        ) from None
    except (OSError, ValueError) as error:
        raise OsrbenchError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


def _result(future: Any, before: Outcome) -> Outcome:
    try:
        outcome: Outcome = future.result()
    except Exception as error:
        return before.failed(error)
    if not all(folder.exists() for folder in outcome.made):
        return outcome.failed(
            OsrbenchError(f"The records are on a worker alone. Both {NOT_SHARED}")
        )
    return outcome


def on_cluster(
    plan: Path, jobs: Sequence[Job], address: str, dry_run: bool
) -> Iterator[tuple[int, Outcome]]:
    """Each job's number and outcome, as it ends. Workers list what their own device lacks."""
    with _connect(address) as client:

        def submit(step: Callable[..., Any], *arguments: Any, after: object = ()) -> Any:
            fixed = (plan.absolute(), torch.get_num_threads(), step)
            key = f"{step.__name__}-{uuid.uuid4().hex}"
            return client.submit(_as_here, *fixed, *arguments, after=after, key=key)

        if not client.nthreads():
            say(f"Waiting for a worker to join {address}.")
        waiting = {
            submit(steps.list_pending, job, not dry_run): (number, Outcome(job.title), False)
            for number, job in enumerate(jobs)
        }
        for future in (ending := distributed.as_completed(waiting, loop=client.loop)):
            number, before, scored = waiting.pop(future)
            job, outcome = jobs[number], _result(future, before)
            if scored or dry_run or not outcome.runnable:
                yield number, outcome
            else:
                folds = [submit(steps.train, job, fold) for fold in range(outcome.folds)]
                scoring = submit(steps.score, job, outcome, after=folds)
                waiting[scoring] = number, outcome, True
                ending.add(scoring)
