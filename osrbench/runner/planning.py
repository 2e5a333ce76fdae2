"""The first step: from a request to an experiment, refusing all that cannot work."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from osrbench.console import say
from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.contracts.plugin import Context
from osrbench.contracts.request import DetectorSpec, Request
from osrbench.errors import OsrbenchError, a_few, collecting, refuse
from osrbench.features.choice import open_source
from osrbench.features.source import FoldFeatures, Source
from osrbench.leaderboards.board import RECORDS, Board
from osrbench.metrics.threshold import too_few
from osrbench.protocols.task import Task
from osrbench.records import protection
from osrbench.records.provenance import libraries
from osrbench.records.schema import Environment, ProtocolInfo, Setup, TaskInfo
from osrbench.runner.machine import choose_context
from osrbench.storage.outputs import misplaced

GROUPS = ("all", "network")
"""The detectors that work on cached features, and those that run the network again."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """All of a run but its detectors."""

    request: Request
    board: Board | None
    source: Source

    @property
    def context(self) -> Context:
        return self.source.context

    @cached_property
    def setup(self) -> Setup:
        about, task = self.source.about, self.source.task
        device = self.context.device.partition(":")[0]
        fields = {name: value for name, value in about if name in Setup.model_fields}
        fields["notes"] = [*about.notes, *_notes(task)]
        if self.board:  # a copy of a user's own data may lie in a folder of any name
            fields["dataset"] = about.dataset.model_copy(update={"name": self.board.dataset_name})
        return Setup(
            **fields,
            protocol=ProtocolInfo.of(self.request, task.unknown),
            protect=protection.chosen(
                self.request.protect, about.dataset.dangerous, task.classes, task.unknown
            ),
            task=TaskInfo(**task.description),
            environment=Environment(
                device=device, precision=about.precision, libraries=libraries()
            ),
        )

    def require_place(self, out: Path) -> None:
        """Refuse an output folder that lies in its datasets, a record, or another's records."""
        own = self.board and out.resolve() == (self.board.folder / RECORDS).resolve()
        refuse(misplaced(out.parent if own else out, self.source.folders))

    def features(self) -> list[FoldFeatures]:
        """The second step: each fold's features."""
        return [self.source.features(fold) for fold in range(self.request.folds)]


def _notes(task: Task) -> Iterator[str]:
    counts = task.description["counts"][0]
    if sharing := counts["sharing_a_group"]:
        yield (
            f"{sharing:,} of the {counts['known']:,} known test images share a group with "
            "training or validation, which can flatter the figures."
        )


def plan(
    options: dict[str, Any],
    board: Board | None = None,
    problems: Sequence[str] = (),
    pixels: bool = True,
    download: bool = True,
) -> Experiment:
    """Raises one error with every problem that it finds, and with those already known.

    `options` are those of `Request`. Without `pixels`, no image is decoded yet.
    """
    given = {name: value for name, value in options.items() if value is not None}
    request, found = Request(**(board.options if board else {}) | given), [*problems]
    if board:
        unknown = [] if request.unknown == ["none"] else request.unknown or []
        refuse([*board.differences(ProtocolInfo.of(request, unknown))])
    # Looking for a GPU imports torch, which scoring published features does not need.
    on_cpu = request.features and request.device in ("auto", "cpu")
    context = Context(request.seed) if on_cpu else choose_context(request.device, request.seed)
    folder, task = (board.folder, board.task) if board else (None, None)
    with collecting(found):
        source = open_source(request, context, folder, task, pixels, download)
        fewest = min(counts["validation"] for counts in source.task.description["counts"])
        found += too_few(fewest, request.reject_rate)
    refuse(found)
    return Experiment(request, board, source)


def unmet_needs(detector: Detector, experiment: Experiment) -> list[str]:
    offers = experiment.source.offers
    lacking = sorted({detector.space, *detector.needs} - offers)
    needs = f"{registry.name_of(detector)} needs {a_few(lacking)}"
    return [f"{needs}, and these features have only {a_few(sorted(offers), 12)}."] * bool(lacking)


def choose_detectors(
    asked: Sequence[DetectorSpec],
    experiment: Experiment,
    failures: list[str],
    tell: Callable[[str], None] = say,
) -> Iterator[Detector]:
    """One that cannot work is added to `failures`, or skipped if it came with "all"."""
    left_out = []
    for spec in asked:
        for each in registry.installed("detector") if spec in GROUPS else [spec]:
            with collecting(failures):
                detector = registry.create(Detector, each)
                live, unmet = "network" in detector.needs, unmet_needs(detector, experiment)
                if spec in GROUPS and live != (spec == "network"):
                    left_out += [str(each)] * live
                elif not unmet:
                    yield detector
                elif spec == "all":
                    tell(f"Skipped: {unmet[0]}")
                else:
                    raise OsrbenchError(*unmet)
    if left_out and "network" not in asked:
        tell(
            f"Left out, because they run the network again: {', '.join(left_out)}. "
            "Ask for them by name, or with --detector network."
        )
