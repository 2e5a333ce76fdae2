"""Which metrics a table shows, and how many rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from osrbench.errors import OsrbenchError
from osrbench.metrics import catalogue
from osrbench.records.schema import Record

NEAR = ("near.oscr", "top1", "near.auroc", "near.ncs_at_mn5", "near.ncs", "mn")
CLOSED = ("top1", "balanced_accuracy", "mn")


def _key(name: str) -> str:
    """A metric of unknowns that names no set is that of the held-out classes."""
    name = name.strip()
    return catalogue.key(name, "near") if name in catalogue.titles("set") else name


@dataclass(frozen=True)
class View:
    rank_by: str | None = None
    columns: Sequence[str] = ()
    top: int | None = None
    curves: bool = False
    """Whether each entry's curves are drawn too, as on the site."""

    @classmethod
    def of(cls, rank_by: str | None, columns: str | Sequence[str], top: int | None) -> View:
        if top is not None and top < 1:
            raise OsrbenchError(f"--top must be at least 1, not {top}.")
        names = columns.split(",") if isinstance(columns, str) else columns
        return cls(rank_by and _key(rank_by), [_key(n) for n in names if n.strip()], top)

    @property
    def asked(self) -> list[str]:
        return [self.rank_by, *self.columns] if self.rank_by else [*self.columns]

    def of_record(self, record: Record) -> list[str]:
        return self.keys(record.metrics)

    def keys(self, available: Collection[str]) -> list[str]:
        """Those to show, of the metrics that a task has. The first is the one that ranks."""
        far = sorted(key for key in available if key.startswith("far.") and key.endswith(".ncs"))
        usual = [*(NEAR if NEAR[0] in available else CLOSED), *far]
        first = self.rank_by if self.rank_by and self.rank_by in available else usual[0]
        return [k for k in dict.fromkeys([first, *(self.columns or usual)]) if k in available]
