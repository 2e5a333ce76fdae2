"""Which source a request calls for."""

from pathlib import Path

from osrbench.contracts import registry
from osrbench.contracts.embedder import Embedder
from osrbench.contracts.plugin import Context
from osrbench.contracts.request import Request
from osrbench.datasets.arrays import ArrayManifest
from osrbench.errors import OsrbenchError, collecting, refuse
from osrbench.features.arrays import Supplied
from osrbench.features.embedded import Embedded
from osrbench.features.fused import Fused
from osrbench.features.outliers import load_outliers
from osrbench.features.published import Published
from osrbench.features.source import Source
from osrbench.protocols.data import arrange, load_manifests
from osrbench.protocols.task import Task

DEFAULT_EMBEDDER = "snn-dinov2"


def open_source(
    request: Request,
    context: Context,
    board: Path | None,
    task: Task | None,
    pixels: bool,
    download: bool,
) -> Source:
    """`task` is that of the `board`, if there is one. Without `pixels`, no image is decoded yet."""
    source = _without_inputs(request, context, board, task, pixels, download)
    return Fused(source, request) if request.input else source


def _without_inputs(
    request: Request,
    context: Context,
    board: Path | None,
    task: Task | None,
    pixels: bool,
    download: bool,
) -> Source:
    if request.features is not None:
        if board is None or task is None or request.embedder or request.outliers:
            raise OsrbenchError("--features goes with --board, and takes the place of --embedder.")
        return Published(board, request.features, task, context)
    embedder = registry.create(Embedder, request.embedder) if request.embedder else None
    main, *far = manifests = load_manifests(request, download)
    if odd := [each.name for each in far if type(each) is not type(main)]:
        raise OsrbenchError(
            f"{main.name} and the far set {odd[0]} must both be images, or both .npz files."
        )
    if isinstance(main, ArrayManifest):
        if embedder or request.outliers:
            raise OsrbenchError(f"{main.name} holds embeddings already. Leave out --embedder.")
        return Supplied(arrange(request, manifests, task), context)
    embedder = embedder or registry.create(Embedder, main.dataset.embedder or DEFAULT_EMBEDDER)
    found: list[str] = []
    for each in manifests if pixels else ():
        with collecting(found):
            each.decode(embedder.image_size)
    with collecting(found):
        data = arrange(request, manifests, task)
    refuse(found)
    return Embedded(data, embedder.fresh(context), load_outliers(request, data, embedder, download))
