"""The commands about datasets and the cache."""

from typing import Annotated, Any

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import show
from osrbench.errors import a_few, refuse
lazy from osrbench.reports.wording import COPIES
lazy from osrbench.storage import cache

app = typer.Typer(help="Download or check a dataset.", no_args_is_help=True)
cache_app = typer.Typer(help="Show or clear the cache.", no_args_is_help=True)

Dataset = Annotated[str, typer.Argument(help="A dataset's name, or a path.")]


@app.command()
@options.takes("data_dir")
def fetch(dataset: Dataset, **where: Any) -> None:
    """Download a dataset, unless a copy is there."""
    show(f"{dataset} is ready in {osrbench.fetch_data(dataset, **where)}")


@app.command()
@options.takes("data_dir")
def check(dataset: Dataset, **where: Any) -> None:
    """Count a copy's images, and find missing, unreadable and repeated ones."""
    found = osrbench.check_data(dataset, **where)
    show(f"{found.name} ({COPIES[found.copy]})")
    show(f"{sum(found.counts.values()):,} samples in {found.groups:,} groups")
    show(f"Classes: {a_few((f'{name} {count:,}' for name, count in found.counts.items()), 50)}")
    show(f"Missing: {len(found.missing):,} {a_few(found.missing)}")
    show(f"Unreadable: {len(found.unreadable):,}")
    show(
        f"Duplicates: {len(found.duplicates):,} sets, "
        f"{len(found.conflicts):,} with conflicting labels"
    )
    for same in sorted(found.duplicates, key=lambda same: len(set(same.values())) == 1)[:50]:
        show(f"  {a_few(f'{name} ({label})' for name, label in same.items())}")
    for note in found.notes:
        show(note)
    refuse([*found.problems, *found.unreadable])


@cache_app.command("show")
def show_cache() -> None:
    """Show where the cache is, and what it holds."""
    usage = osrbench.cache_usage()
    show(f"{cache.root()}: {sum(usage.values()) / 1e9:.2f} of {cache.limit() / 1e9:g} GB")
    for kind, size in sorted(usage.items(), key=lambda item: -item[1]):
        show(f"{size / 1e6:12,.1f} MB  {kind}")


@cache_app.command()
def clear() -> None:
    """Empty the cache. Records, models and datasets stay."""
    osrbench.clear_cache()
    show("The cache is empty.")
