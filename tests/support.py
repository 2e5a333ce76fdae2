"""Small inputs and helpers that many tests share."""

import importlib
import io
import itertools
import json
import shutil
import subprocess
import sys
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import osrbench
from osrbench.cli.app import main
from osrbench.contracts import registry
from osrbench.metrics.confusion import confusion
from osrbench.records import parquet, store
from osrbench.records.entry import name_for

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "osrbench"]
COLOURS = {"red": (150, 0, 0), "green": (0, 150, 0), "blue": (0, 0, 150), "grey": (70, 70, 70)}
TINY = "snn-embeddingnet:image_size=16,epochs=2,batch_size=32"


def cli(*arguments, status=0):
    """Run a command in this process."""
    out, err, code = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO(), 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([*map(str, arguments)])
        except SystemExit as ended:
            code = ended.code or 0
    out.seek(0)
    assert code == status, err.getvalue()
    return subprocess.CompletedProcess(arguments, code, out.read(), err.getvalue())


def cli_process(*arguments, status=0):
    """Run a command in a process of its own, for tests that are about the process."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def make_photos(folder, count=60):
    random = np.random.default_rng(0)
    for label, colour in COLOURS.items():
        (folder / label).mkdir(parents=True)
        for number in range(count):
            pixels = (random.integers(0, 100, (20, 24, 3)) + colour).astype(np.uint8)
            Image.fromarray(pixels).save(folder / label / f"{number}.png")
    return folder


def photo_table(photos):
    """A manifest of `make_photos`, to be saved beside that folder."""
    files = sorted(photos.rglob("*.png"))
    paths = [file.relative_to(photos.parent).as_posix() for file in files]
    return pd.DataFrame({"path": paths, "label": [file.parent.name for file in files]})


def blobs(count=400, classes=4, width=8, spread=1.0, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    points = 3 * np.eye(classes, width)[labels] + spread * random.normal(size=(count, width))
    return points.astype(np.float32), labels


def make_outputs(path="outputs.npz", **arrays):
    embeddings, labels = blobs()
    np.savez(path, **{"embeddings": embeddings, "labels": labels} | arrays)
    return Path(path)


def features(points, labels=None):
    return osrbench.Features(np.asarray(points), labels=labels)


def detector(spec):
    return registry.create(osrbench.Detector, spec)


class Thumbnails(osrbench.Embedder):
    """Pixels less their training mean: an embedder that needs no torch."""

    image_size = 4
    calls = []

    def family(self):
        return "frozen"

    def pretraining(self):
        return "ImageNet-1k"

    def fit(self, train, validation):
        self.calls.append("fit")
        self.mean = train.pixels().mean(0)

    def embed(self, images):
        self.calls.append("embed")
        return osrbench.Features((images.pixels() - self.mean).reshape(len(images), -1))

    def save(self, folder):
        np.save(folder / "mean.npy", self.mean)

    def load(self, folder):
        self.mean = np.load(folder / "mean.npy")


def quick_run(dataset, detector="knn-radius", **options):
    options = {"embedder": Thumbnails, "unknown": "grey"} | options
    [record] = osrbench.run(dataset, detector, **options)
    return record


def forget_modules(site):
    for file in site.glob("*.py"):
        sys.modules.pop(file.stem, None)
    importlib.invalidate_caches()


def install(site, package, source, **points):
    """Lay out a one-module package as pip would. `points` maps a kind to {name: class}."""
    (site / f"{package}.py").write_text(textwrap.dedent(source))
    info = site / f"{package}-1.0.dist-info"
    info.mkdir(exist_ok=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    lines = []
    for kind, names in points.items():
        lines += [f"[osrbench.{kind}]", *(f"{n} = {package}:{c}" for n, c in names.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    forget_modules(site)
    registry._entry_points.cache_clear()


def make_board(folder="boards/colours", detectors=("knn-radius",), **options):
    """A board of noisy photos in two folds, with a far set, and a record for each detector."""
    random = np.random.default_rng(0)
    for name, colours in (("noisy", COLOURS), ("strange", {"pink": (150, 60, 150)})):
        for (label, colour), number in itertools.product(colours.items(), range(60)):
            pixels = random.integers(0, 160, (1, 2, 3)) + np.multiply(colour, 0.6)
            Path(name, label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.astype(np.uint8)).save(f"{name}/{label}/{number}.png")
    options = {"unknown": "grey", "folds": 2, "far": "strange"} | options
    board = osrbench.new_board(folder, "noisy", **options)
    return board, osrbench.run(board=board, detector=detectors, embedder=Thumbnails)


def illustrations(record):
    found = {"projection": store.load_projection, "neighbours": store.load_neighbours}
    return {n: parquet.encode(t) for n, load in found.items() if (t := load(record)) is not None}


def edit_json(path, *keys, value):
    fields = inner = json.loads(path.read_text())
    for key in keys[:-1]:
        inner = inner[key]
    inner[keys[-1]] = value
    path.write_text(json.dumps(fields))


def forge(record, edit_fields=None, edit_scores=None, figures=True):
    """Edit a record as a careful cheat would: with hashes, name and figures made to agree."""
    fields, scores = record.model_dump(), osrbench.load_scores(record)
    tables = illustrations(record)
    scores = edit_scores(scores) if edit_scores else scores
    if figures:
        fields["metrics"] = osrbench.evaluate(scores)
        fields["confusion"] = confusion(scores, record.task.classes)
    if edit_fields:
        edit_fields(fields)
    edited = osrbench.Record(**fields)
    fields["name"] = name_for(edited, edited.detector)
    shutil.rmtree(record.folder)
    return store.write_record(
        record.folder.parent,
        *store.build_record(fields, scores, bool(record.samples_hash), **tables),
    )
