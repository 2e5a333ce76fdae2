import gzip
import pickle
import shutil
import struct
import tarfile
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from sklearn.datasets import load_digits

import osrbench
from osrbench import OsrbenchError
from osrbench.contracts import registry
from osrbench.datasets.loading import load_manifest
from osrbench.protocols.groups import find_groups
from tests.support import quick_run

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


def listed(name, folder):
    return list(registry.create(osrbench.Dataset, name).samples(osrbench.Files.under(folder)))


def test_pad_ufes_20_as_published(shared):
    found = osrbench.check_data("pad-ufes-20", shared / "data")
    assert found.counts == {"BCC": 845, "ACK": 730, "NEV": 244, "SEK": 235, "SCC": 192, "MEL": 52}
    assert (found.groups, len(found.duplicates), len(found.conflicts)) == (1373, 16, 13)
    assert (found.copy, found.usable) == ("copy", True)


@pytest.mark.parametrize("layout", ["site", "kaggle"])
def test_pad_ufes_20_in_its_usual_layouts(shared, tmp_path, layout):
    source, folder = shared / "data/pad-ufes-20", tmp_path / "Downloads"
    folder.mkdir()
    images = sorted(source.rglob("*.jpg"))
    if layout == "site":
        with zipfile.ZipFile(folder / "zr7vgbcyr2-1.zip", "w") as outer:
            outer.write(source / "metadata.csv", "metadata.csv")
            for n in range(3):
                with (
                    outer.open(f"images/imgs_part_{n + 1}.zip", "w") as stream,
                    zipfile.ZipFile(stream, "w") as inner,
                ):
                    for image in images[n::3]:
                        inner.write(image, f"imgs_part_{n + 1}/{image.stem}.png")
    else:
        shutil.copytree(
            source / "images", folder / "imgs_part_1/imgs_part_1", copy_function=shutil.copyfile
        )
        table = pd.read_csv(source / "metadata.csv").rename(columns=str.upper)
        table.to_csv(
            folder / "metadata.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig"
        )
    before = sorted(folder.rglob("*"))
    assert (
        load_manifest("pad-ufes-20", folder).fingerprint
        == load_manifest("pad-ufes-20", source).fingerprint
    )
    assert sorted(folder.rglob("*")) == before


def test_ham10000_reads_all_three_forms_of_its_table(shared, tmp_path):
    official = shared / "data/ham10000/HAM10000_metadata"
    pd.read_csv(official).to_csv(
        tmp_path / "HAM10000_metadata.tab", sep="\t", quoting=2, index=False
    )
    forms = [
        listed("ham10000", f) for f in (official.parent, shared / "originals/ham10000", tmp_path)
    ]
    assert len({tuple((s.id, s.label, s.group) for s in form) for form in forms}) == 1
    assert Counter(s.label for s in forms[0])["vasc"] == 142
    assert [sum(s.image is not None for s in form) for form in forms] == [10015, 12, 0]


def test_ham10000_merges_its_known_duplicates(shared):
    groups, _ = find_groups(load_manifest("ham10000", shared / "data"), None, None)
    assert len(set(groups)) == 7470 - 18


def test_isic2019_reads_its_real_tables(shared):
    samples = listed("isic2019", shared / "originals/isic2019")
    assert Counter(s.label for s in samples) == {
        **{"NV": 12875, "MEL": 4522, "BCC": 3323, "BKL": 2624},
        **{"AK": 867, "SCC": 628, "VASC": 253, "DF": 239},
    }
    assert sum(not s.group for s in samples) == 2084
    assert sum(s.image is not None for s in samples) == 24


def test_missing_images_are_refused_with_their_count(shared):
    with pytest.raises(
        OsrbenchError, match=r"lacks 25,307 of its images \(ISIC_0000000, .*partial=true"
    ):
        osrbench.run("isic2019", "knn-radius", data_dir=shared / "originals")


def test_a_partial_isic2019_runs_marked_and_is_no_far_set_for_ham10000(shared, tmp_path):
    folder = tmp_path / "isic2019"
    folder.mkdir()
    for file in [
        *(shared / "originals/isic2019").glob("*.csv"),
        *sorted((shared / "data/ham10000/images").iterdir())[::8],
    ]:
        (folder / file.name).symlink_to(file)
    record = quick_run("isic2019:partial=true", data_dir=tmp_path, unknown=None)
    assert (record.dataset.copy_kind, record.protocol.options.unknown) == ("partial", ["VASC"])
    (tmp_path / "ham10000").symlink_to(shared / "originals/ham10000")
    with pytest.raises(OsrbenchError, match=r"far set ham10000 shares \d+ images"):
        quick_run(
            "isic2019:partial=true", data_dir=tmp_path, unknown=None, far="ham10000:partial=true"
        )


def test_lfw_selects_530_people_or_530_faces_of_one(shared, tmp_path):
    with tarfile.open(tmp_path / "lfw.tgz", "w:gz", compresslevel=1) as tarred:
        tarred.add(shared / "data/lfw/lfw", "lfw")
    for name, people in (("lfw", 530), ("lfw-paper", 1)):
        manifest = load_manifest(name, shared / "data")
        assert (len(manifest.samples), len({s.id[:-5] for s in manifest.samples})) == (530, people)
        assert load_manifest(name, tmp_path).fingerprint == manifest.fingerprint


def test_digits_are_scikit_learns():
    samples, theirs = load_manifest("digits").samples, load_digits()
    assert [int(s.label) for s in samples] == theirs.target.tolist()
    np.testing.assert_allclose([s.image for s in samples], theirs.images * 255 / 16, atol=1)


@pytest.mark.skipif(not DEBIAN_FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist_from_its_real_files():
    table = load_manifest("fashion-mnist", DEBIAN_FASHION).table
    assert set(table.groupby(["split", "label"]).size().items()) == {
        ((part, label), count)
        for part, count in (("train", 6000), ("test", 1000))
        for label in registry.load("dataset", "fashion-mnist").classes
    }


def write_classic(name, folder, monkeypatch):
    """Random images in the dataset's own file format. Returns the test images."""
    shape = (28, 28) if "mnist" in name else (32, 32, 3)
    images = np.random.default_rng(0).integers(256, size=(2, 400, *shape), dtype=np.uint8)
    labels = (np.arange(400) % 10).astype(np.uint8)
    folder.mkdir()
    # The checksums are the real files'.
    for module in ("svhn", "cifar"):
        monkeypatch.setattr(f"torchvision.datasets.{module}.check_integrity", lambda *_: True)
    for part, pixels in zip(("train", "test"), images, strict=True):
        if "mnist" in name:
            prefix = folder / part.replace("test", "t10k")
            header = struct.pack(">4i", 2051, 400, 28, 28)
            Path(f"{prefix}-images-idx3-ubyte.gz").write_bytes(
                gzip.compress(header + pixels.tobytes())
            )
            Path(f"{prefix}-labels-idx1-ubyte").write_bytes(
                struct.pack(">2i", 2049, 400) + labels.tobytes()
            )
        elif name == "svhn":
            tens = np.where(labels, labels, 10)[:, None]
            scipy.io.savemat(
                folder / f"{part}_32x32.mat", {"X": pixels.transpose(1, 2, 3, 0), "y": tens}
            )
        else:
            names = [f"data_batch_{n}" for n in range(1, 6)] if part == "train" else ["test_batch"]
            for file, rows in zip(names, np.split(np.arange(400), len(names)), strict=True):
                data = pixels[rows].transpose(0, 3, 1, 2).reshape(len(rows), -1)
                (folder / file).write_bytes(
                    pickle.dumps({"data": data, "labels": labels[rows].tolist()})
                )
            (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": []}))
    monkeypatch.setattr(registry.load("dataset", name), "size", 800)
    return images[1]


@pytest.mark.parametrize(
    ("name", "unknown", "seen"),
    [
        ("mnist", ["0", "1", "7", "9"], False),
        ("fashion-mnist", ["Ankle boot", "Sneaker", "T-shirt/top", "Trouser"], True),
        ("svhn", ["0", "3", "5", "6"], False),
        ("cifar10", ["airplane", "bird", "frog", "ship"], True),
    ],
)
def test_a_classic_task_keeps_its_test_set(tmp_path, monkeypatch, name, unknown, seen):
    monkeypatch.setenv("OSRBENCH_DATA", str(tmp_path))
    images = write_classic(name, tmp_path / name, monkeypatch)
    np.testing.assert_array_equal([s.image for s in load_manifest(name).samples[400:]], images)
    osrbench.check_plugin(name)
    record = quick_run(f"{name}:split=2", unknown=None)
    assert record.protocol.options.unknown == unknown
    assert (record.task.counts[0].known, record.task.counts[0].near) == (240, 160)
    assert any("may have seen" in note for note in record.notes) == seen


def test_cifar10_opens_no_pickle_but_the_official_ones(tmp_path, monkeypatch):
    with pytest.MonkeyPatch.context() as patch:
        write_classic("cifar10", tmp_path / "cifar10", patch)
    with pytest.raises(OsrbenchError, match="damaged"):
        load_manifest("cifar10", tmp_path)
