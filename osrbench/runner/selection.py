"""Which detectors a run uses."""

from collections.abc import Sequence

from osrbench.console import say
from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.runner.experiment import Experiment


def unmet_needs(detector: Detector, experiment: Experiment) -> list[str]:
    lacking = sorted({detector.space, *detector.needs} - experiment.offers)
    if not lacking:
        return []
    return [
        f"{registry.name_of(detector)} needs {a_few(lacking)}, and these features have only "
        f"{a_few(sorted(experiment.offers), 12)}."
    ]


def select(
    named: Sequence[Detector], everything: bool, experiment: Experiment
) -> tuple[list[Detector], list[str]]:
    """The detectors to run, and why any of "all" cannot be loaded.

    A named detector that cannot work is refused. One that came with "all" is skipped.
    """
    refuse([problem for detector in named for problem in unmet_needs(detector, experiment)])
    detectors, failures = list(named), []
    for name in registry.installed("detector") if everything else ():
        try:
            detector = registry.create(Detector, name)
        except OsrbenchError as error:
            failures.append(str(error))
            continue
        if unmet := unmet_needs(detector, experiment):
            say(f"Skipped: {unmet[0]}")
        else:
            detectors.append(detector)
    return detectors, failures
