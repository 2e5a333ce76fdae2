"""Read a plan, and multiply it out into jobs."""

import dataclasses
import itertools
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
)

from osrbench.contracts import registry
from osrbench.contracts.request import Request
from osrbench.errors import OsrbenchError, a_few, refuse, suggest
from osrbench.records.entry import reading
from osrbench.storage.paths import expanded

MOST_BYTES = 1_000_000
MOST_RECORDS = 100_000
AXES = {"boards", "datasets", "embedders", "seeds", "detectors", "options"}

Name = Annotated[str, AfterValidator(str.strip), Field(min_length=1)]
type Several[T] = Annotated[list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
type Axis[T] = Annotated[Several[T], Field(min_length=1)]

TYPES: dict[Any, Any] = {str: Name, list[str]: Several[Name]}
SETTINGS: dict[str, Any] = {
    each.name: (TYPES.get(each.metadata["type"], each.metadata["type"]) | None, None)
    for each in dataclasses.fields(Request)
    if f"{each.name}s" not in AXES
}
"""The options of a request that are not multiplied out."""


class Grid(create_model("Settings", **SETTINGS)):  # type: ignore[misc]
    """One product of axes. A key that is left out takes the default of `run`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    boards: Axis[Name] = []
    datasets: Axis[Name] = []
    embedders: Axis[Name] = []
    detectors: Axis[Name] = []
    seeds: Axis[int] = [0]
    options: dict[str, dict[str, Axis[bool | int | float | str]]] = {}
    out: Name | None = None

    def _varied(self, spec: str) -> Mapping[str, list[Any]]:
        return self.options.get(spec.partition(":")[0].strip(), {})

    def size(self) -> int:
        axes = (self.datasets, self.embedders, self.detectors)
        variants = [sum(math.prod(map(len, self._varied(s).values())) for s in a) for a in axes]
        return math.prod(max(count, 1) for count in (*variants, len(self.boards), len(self.seeds)))

    def variants(self, specs: Sequence[str]) -> Iterator[str]:
        """Each plugin with every combination of its `options`."""
        for spec in specs:
            varied = self._varied(spec)
            for values in itertools.product(*varied.values()):
                pairs = "".join(f",{k}={v}" for k, v in zip(varied, values, strict=True))
                yield spec + (pairs if ":" in spec else pairs.replace(",", ":", 1))


@dataclass(frozen=True)
class Job:
    """One call of `run`: the detectors that share an embedder's training."""

    title: str
    board: str | None
    out: str | None
    arguments: dict[str, Any]
    detectors: list[str]


def _read(path: Path) -> dict[str, Any]:
    if path.is_dir():
        raise OsrbenchError(f"{path} is a folder. Name the plan's file, such as plan.toml.")
    if not path.is_file():
        raise OsrbenchError(f"There is no plan {path}.")
    if path.stat().st_size > MOST_BYTES:
        raise OsrbenchError(f"{path} is over the limit of {MOST_BYTES:,} bytes for a plan.")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise OsrbenchError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise OsrbenchError(f"{path} is not valid TOML: {error}.") from None


def _grid(keys: dict[str, Any], where: str) -> Grid:
    known = [*Grid.model_fields, "runs"]
    refuse([f"{where}: no key {k!r}. {suggest(k, known)}" for k in keys if k not in known[:-1]])
    try:
        grid = Grid(**keys)
    except ValidationError as error:
        found = {".".join(map(str, e["loc"][:3])): e["msg"] for e in error.errors()}
        raise OsrbenchError(*(f"{where}, {key}: {text}." for key, text in found.items())) from None
    if not (grid.detectors and (grid.datasets or grid.boards)):
        raise OsrbenchError(f"{where} needs detectors, and datasets or boards.")
    return grid


def _grids(path: Path) -> list[Grid]:
    shared = _read(path)
    runs = shared.pop("runs", None)
    if runs is None:
        grids = [_grid(shared, str(path))]
    elif runs and isinstance(runs, list) and all(isinstance(run, dict) for run in runs):
        grids = [_grid(shared | run, f"{path}, run {n}") for n, run in enumerate(runs, 1)]
    else:
        raise OsrbenchError(f"{path}: start each run with a line [[runs]].")
    if (size := sum(grid.size() for grid in grids)) > MOST_RECORDS:
        raise OsrbenchError(f"{path} asks for {size:,} records, and the limit is {MOST_RECORDS:,}.")
    specs = [spec for g in grids for spec in (*g.datasets, *g.embedders, *g.detectors)]
    listed = {spec.partition(":")[0].strip() for spec in specs}
    if unused := sorted({name for grid in grids for name in grid.options} - listed):
        raise OsrbenchError(f"{path} has options for {a_few(unused)}, and no run lists that.")
    return grids


def _jobs(grid: Grid, folder: Path, out: Path | None) -> Iterator[Job]:
    """Paths count from the plan's folder, and become absolute so that workers find them."""

    def beside(name: str | None) -> str | None:
        return None if name is None else str(folder / expanded(name))

    def located(spec: str | None) -> str | None:
        name = (spec or "").partition(":")[0]
        own = name not in registry.installed("dataset") and Path(beside(name) or "").exists()
        return beside(spec) if own else spec

    fixed = grid.model_dump(exclude=AXES | {"out"}, exclude_none=True)
    try:
        for seed in grid.seeds:
            Request(seed=seed, **fixed)
    except OsrbenchError as error:
        raise OsrbenchError(*(text.replace("--", "") for text in error.problems)) from None
    far = None if grid.far is None else [located(spec) for spec in grid.far]
    fixed |= {"data_dir": beside(grid.data_dir), "far": far, "outliers": located(grid.outliers)}
    named = (grid.boards, grid.variants(grid.datasets), grid.variants(grid.embedders))
    axes: list[Sequence[Any]] = [[*axis] or [None] for axis in (*named, grid.seeds)]
    for board, dataset, embedder, seed in itertools.product(*axes):
        default = beside(grid.out) or (None if board else str(Path("results").absolute()))
        yield Job(
            f"{dataset or Path(beside(board) or '').resolve().name}, "
            f"{embedder or grid.features or 'default embedder'}"
            f"{reading(grid.input or [])}, seed {seed}",
            beside(board),
            str(expanded(out).absolute()) if out else default,
            fixed | {"dataset": located(dataset), "embedder": embedder, "seed": seed},
            list(grid.variants(grid.detectors)),
        )


def read_plan(path: Path, out: Path | None = None) -> list[Job]:
    """The jobs in the plan's order. Those that differ in their detectors alone become one."""
    merged: dict[str, Job] = {}
    for grid in _grids(path):
        for job in _jobs(grid, path.absolute().parent, out):
            first = merged.setdefault(repr((job.board, job.out, job.arguments)), job)
            first.detectors[:] = dict.fromkeys([*first.detectors, *job.detectors])
    return list(merged.values())
