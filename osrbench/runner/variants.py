"""The tasks that one request stands for: a suite's boards, or each class held out in turn."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osrbench.contracts.request import FOLDS, Request, listed
from osrbench.datasets.spelling import as_spelt
from osrbench.errors import OsrbenchError
from osrbench.leaderboards.suite import boards_in
from osrbench.protocols.data import load_manifests

EACH = "each"


@dataclass(frozen=True)
class Variant:
    """One task: on a board, or with these options changed."""

    name: str
    board: Path | None
    changes: dict[str, Any]

    @property
    def optional(self) -> bool:
        """A class that cannot be held out is passed over."""
        return bool(self.changes)


def holds_out_each(options: Mapping[str, Any]) -> bool:
    unknown = listed(options.get("unknown"))
    if EACH in unknown and len(unknown) > 1:
        raise OsrbenchError("--unknown each holds out one class at a time. Name no other.")
    return EACH in unknown


def _as_class(name: str) -> str:
    """Classes are matched in any case, and the keyword none only in lower case."""
    return name.upper() if name == "none" else name


def variants(
    options: Mapping[str, Any], board: str | Path | None, download: bool = True
) -> list[Variant]:
    if board:
        return [Variant(folder.resolve().name, folder, {}) for folder in boards_in(board)]
    if not holds_out_each(options):
        return [Variant("", None, {})]
    request = Request(**{name: value for name, value in options.items() if value is not None})
    main = load_manifests(request, download)[0]
    labels = set(main.table["label"])
    classes = sorted(labels - set(as_spelt(request.exclude, labels)))
    if EACH in classes:
        raise OsrbenchError(f"--unknown each is ambiguous: {main.name} has that class. Rename it.")
    # The fold rotates, so that the tasks together test on all of the data.
    rotates = (
        request.protocol == "grouped" and request.folds < FOLDS and not any(main.table["split"])
    )
    first = request.first_fold
    return [
        Variant(
            name, None, {"unknown": [_as_class(name)], "first_fold": (first + n * rotates) % FOLDS}
        )
        for n, name in enumerate(classes)
    ]


def passed_over(variant: Variant, error: OsrbenchError) -> str:
    return f"{variant.name} cannot be held out: {' '.join(error.problems)}"
