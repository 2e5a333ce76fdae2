import gzip
import json
import pickle
import shutil
import struct
import tarfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image

import osrbench
from osrbench import OsrbenchError
from osrbench.contracts import registry
from osrbench.datasets.loading import load_manifest
from osrbench.records.verify import verify_record
from osrbench_plugins.datasets import cifar, tiny_imagenet
from tests.support import Thumbnails, cli, quick_run

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("OSRBENCH_DATA", str(tmp_path))


def create(spec):
    return registry.create(osrbench.Dataset, spec)


def expect(monkeypatch, name, size):
    monkeypatch.setattr(registry.load("dataset", name), "size", size)


def noise(count, *shape):
    return np.random.default_rng(count).integers(256, size=(2, count, *shape), dtype=np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "BMP")


def write_idx(folder):
    images, labels = noise(400, 28, 28), (np.arange(400) % 10).astype(np.uint8)
    for part, pixels in zip(("train", "t10k"), images, strict=True):
        packed = gzip.compress(struct.pack(">4i", 2051, 400, 28, 28) + pixels.tobytes(), 1)
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(packed)
        header = struct.pack(">2i", 2049, 400)
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(header + labels.tobytes())
    return images[1]


def write_svhn(folder):
    images, labels = noise(400, 32, 32, 3), (np.arange(400)[:, None] - 1) % 10 + 1
    for part, pixels in zip(("train", "test"), images, strict=True):
        content = {"X": pixels.transpose(1, 2, 3, 0), "y": labels}
        scipy.io.savemat(folder / f"{part}_32x32.mat", content)
    return images[1]


def write_cifar(folder, form="binary", release=cifar.TEN, count=400):
    """Random images in one of CIFAR's forms. Returns the test images."""
    images, labels = noise(count, 32, 32, 3), np.arange(count) % len(release.classes)
    folder.mkdir(exist_ok=True, parents=True)
    for (part, names), pixels in zip(release.batches.items(), images, strict=True):
        for name, rows in zip(names, np.split(np.arange(count), len(names)), strict=True):
            planes = pixels[rows].transpose(0, 3, 1, 2).reshape(len(rows), -1)
            if form == "binary":
                coarse = [labels[rows] // 5] * (release is cifar.HUNDRED)
                records = np.column_stack([*coarse, labels[rows], planes])
                records.astype(np.uint8).tofile(folder / f"{name}.bin")
            elif form == "pickled":
                batch = {"data": planes, "labels": labels[rows].tolist()}
                (folder / name).write_bytes(pickle.dumps(batch))
                for meta in ("batches.meta", "meta"):
                    (folder / meta).write_bytes(
                        pickle.dumps({"label_names": [], "fine_label_names": []})
                    )
            else:
                for row in rows:
                    label = release.classes[labels[row]]
                    save(folder / part / label / f"{count - row}.png", pixels[row])
    return images[1]


@pytest.fixture
def any_checksum(monkeypatch):
    """torchvision knows only the real files' checksums."""
    for module in ("svhn", "cifar"):
        monkeypatch.setattr(f"torchvision.datasets.{module}.check_integrity", lambda *_: True)


@pytest.mark.skipif(not DEBIAN_FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist_from_its_real_files():
    table = load_manifest("fashion-mnist", DEBIAN_FASHION).table
    assert set(table.groupby(["split", "label"]).size().items()) == {
        ((part, label), count)
        for part, count in (("train", 6000), ("test", 1000))
        for label in registry.load("dataset", "fashion-mnist").classes
    }


@pytest.mark.parametrize(
    ("name", "write", "unknown", "seen"),
    [
        ("mnist", write_idx, ["0", "1", "7", "9"], False),
        ("fashion-mnist", write_idx, ["Ankle boot", "Sneaker", "T-shirt/top", "Trouser"], True),
        ("svhn", write_svhn, ["0", "3", "5", "6"], False),
        ("cifar10", write_cifar, ["airplane", "bird", "frog", "ship"], True),
    ],
)
def test_a_classic_task_keeps_its_test_set(any_checksum, monkeypatch, name, write, unknown, seen):
    Path(name).mkdir()
    images = write(Path(name))
    expect(monkeypatch, name, 800)
    np.testing.assert_array_equal([s.image for s in load_manifest(name).samples[400:]], images)
    osrbench.check_plugin(name)
    record = quick_run(f"{name}:split=2", unknown=None)
    assert record.protocol.options.unknown == unknown
    assert (record.task.counts[0].known, record.task.counts[0].near) == (240, 160)
    assert any("may have seen" in note for note in record.notes) == seen


class FromScratch(Thumbnails):
    def pretraining(self):
        return "none"


def test_pretraining_that_may_have_seen_the_unknown_classes_ranks_apart(any_checksum, monkeypatch):
    Path("cifar10").mkdir()
    write_cifar(Path("cifar10"))
    expect(monkeypatch, "cifar10", 800)
    board = osrbench.new_board("task", "cifar10")
    settings = json.loads((board / "board.json").read_text())
    settings["references"] = [{"label": "A paper", "source": "arXiv", "metrics": {"top1": 0.9}}]
    (board / "board.json").write_text(json.dumps(settings))
    [seen] = osrbench.run(board=board, detector="msp", embedder=Thumbnails)
    osrbench.run(board=board, detector=["msp", "energy"], embedder=FromScratch)

    rankings = osrbench.leaderboard(board, "out")
    assert [(s.name, len(s.entries)) for s in rankings] == [("task", 2), ("task/pretrained", 1)]
    main, apart = (Path("out", s.name, "leaderboard.md").read_text() for s in rankings)
    assert ("may have seen" in main, "may have seen" in apart) == (False, True)
    assert ("A paper" in main, "A paper" in apart) == (True, False)
    assert osrbench.refresh_tables(board, like=seen).name == "task/pretrained"
    assert "Records verified: 3." in cli("verify", board).stdout


def test_pretraining_that_may_have_seen_one_task_ranks_apart_on_all(any_checksum, monkeypatch):
    for name, write in (("cifar10", write_cifar), ("mnist", write_idx)):
        Path(name).mkdir()
        write(Path(name))
        expect(monkeypatch, name, 800)
        osrbench.new_board(f"both/{name}", name)
    Path("both/suite.toml").write_text('suite_version = 1\ntitle = "Both"\n')
    osrbench.run(board="both", detector="msp", embedder=[Thumbnails, FromScratch])

    rankings = {s.name: s for s in osrbench.leaderboard("both")}
    assert {name: (len(s.entries), len(s.incomplete)) for name, s in rankings.items()} == {
        "both": (1, 0),
        "both/cifar10": (1, 0),
        "both/cifar10/pretrained": (1, 0),
        "both/mnist": (2, 0),
        "both/pretrained": (1, 0),
    }
    apart = rankings["both/pretrained"]
    assert (apart.pretrained, rankings["both"].pretrained) == (True, False)
    assert [task.name for task in apart.tasks.values()] == ["both/cifar10/pretrained", "both/mnist"]


@pytest.mark.parametrize(
    ("release", "forms"),
    [(cifar.TEN, ["binary", "pickled"]), (cifar.HUNDRED, ["binary", "pickled", "pictures"])],
    ids=["cifar10", "cifar100"],
)
def test_all_forms_of_cifar_give_the_same_samples(any_checksum, tmp_path, release, forms):
    fingerprints = set()
    for form in forms:
        images = write_cifar(tmp_path / form / release.name, form, release, 200)
        manifest = load_manifest(f"{release.name}:partial=true", tmp_path / form)
        labels = {sample.image.tobytes(): sample.label for sample in manifest.samples[200:]}
        assert [labels[image.tobytes()] for image in images[:10]] == [*release.classes[:10]]
        fingerprints.add(manifest.fingerprint)
    assert len(fingerprints) == 1


def test_a_tenth_of_the_test_set_can_serve_for_validation(monkeypatch):
    write_cifar(Path("cifar10"))
    expect(monkeypatch, "cifar10", 800)
    counts = quick_run("cifar10:validation=test", unknown=None).task.counts[0]
    assert (counts.train, counts.validation, counts.known, counts.near) == (240, 24, 216, 144)


def test_cifar_opens_no_pickle_but_the_official_ones():
    write_cifar(Path("cifar10"), "pickled", count=10)
    with pytest.raises(OsrbenchError, match="damaged"):
        load_manifest("cifar10")


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: b"\x0a" + data[1:]])
def test_a_damaged_binary_batch_is_refused(damage):
    write_cifar(Path("cifar10"), count=10)
    batch = Path("cifar10/test_batch.bin")
    batch.write_bytes(damage(batch.read_bytes()))
    with pytest.raises(OsrbenchError, match="damaged"):
        load_manifest("cifar10")


@pytest.mark.parametrize("place", ["cifar10", "CIFAR-100", "cifar10/packed", "cifar100/packed"])
def test_cifar_plus_finds_cifar100_with_cifar10_or_beside_it(monkeypatch, place):
    write_cifar(Path("cifar10"))
    write_cifar(Path(place), release=cifar.HUNDRED, count=200)
    if place.endswith("packed"):
        with tarfile.open(f"{place}.tar", "w") as archive:
            archive.add(place)
        shutil.rmtree(place)
    expect(monkeypatch, "cifar-plus-10", 340)
    record = quick_run("cifar-plus-10:split=4", unknown=None)
    assert record.task.classes == ["airplane", "automobile", "ship", "truck"]
    assert record.protocol.options.unknown == [
        *("baby", "bear", "chimpanzee", "forest", "lion"),
        *("man", "porcupine", "possum", "tiger", "wolf"),
    ]
    assert (record.task.counts[0].known, record.task.counts[0].near) == (160, 20)


def test_datasets_cut_from_one_test_set_draw_its_samples_alike():
    random = np.random.default_rng(0)
    rows = np.arange(100, 1000)
    labels, parts = (
        rows % 3,
        np.where(rows < 400, "train", np.where(rows < 550, "validation", "test")),
    )
    features = np.eye(3)[labels] + random.normal(size=(len(rows), 3))

    def top1_rounds(unknown, id_of_unknown):
        labelled = np.where(labels == 2, unknown, labels.astype(str))
        ids = np.where(labels == 2, id_of_unknown + rows.astype(str), "m" + rows.astype(str))
        kept = (labels < 2) | (parts == "test")
        arrays = {"embeddings": features, "labels": labelled, "ids": ids, "split": parts}
        np.savez(f"{unknown}.npz", **{name: each[kept] for name, each in arrays.items()})
        [record] = osrbench.run(f"{unknown}.npz", "knn-radius", unknown=unknown)
        return verify_record(record.folder, "cached").rounds(["top1"])["top1"]

    first, second = top1_rounds("apple", "a"), top1_rounds("whale", "z")
    assert first.std() > 0.01
    np.testing.assert_allclose(first, second)


def test_cifar_plus_without_cifar100_says_what_to_fetch():
    write_cifar(Path("cifar10"), count=10)
    with pytest.raises(OsrbenchError, match=r"cifar-100-binary\.tar\.gz"):
        load_manifest("cifar-plus-50")


@pytest.mark.parametrize(
    ("name", "count"), [("cifar-plus-10", 10), ("cifar-plus-50", 50), ("tiny-imagenet", 180)]
)
def test_the_five_splits_differ_and_have_their_size(name, count):
    splits = {frozenset(create(f"{name}:split={split}").unknown) for split in range(5)}
    assert [len(split) for split in splits] == [count] * 5


def test_tiny_imagenet_is_tested_on_val_and_leaves_out_added_classes(monkeypatch):
    monkeypatch.setattr(tiny_imagenet, "TRAINING_IMAGES", 2)
    root, lines, pixel = Path("tiny-imagenet/tiny-imagenet-200"), [], np.zeros((1, 1), np.uint8)
    for number, label in enumerate([*tiny_imagenet.CLASSES, "n02480855"]):
        for index in range(2):
            save(root / f"train/{label}/images/{label}_{index}.JPEG", pixel)
        save(root / f"val/images/val_{number}.JPEG", pixel)
        lines.append(f"val_{number}.JPEG\t{label}\t0\t0\t63\t63\n")
    save(root / "test/images/test_0.JPEG", pixel)
    (root / "val/val_annotations.txt").write_text("".join(lines))
    expect(monkeypatch, "tiny-imagenet", 600)
    manifest = load_manifest("tiny-imagenet:split=2")
    assert manifest.table["split"].value_counts().to_dict() == {"train": 400, "test": 200}
    assert manifest.samples[400].label == "n01443537"
    assert "n01443537" not in manifest.dataset.unknown  # class 0
    assert not manifest.problems


def write_lists(counts):
    random, lists = np.random.default_rng(0), Path("openood/benchmark_imglist/cifar10")
    lists.mkdir(parents=True)
    for name, count in counts.items():
        rows = [(f"{name}/a {n}.png", n % 2 if "cifar10." in name else -1) for n in range(count)]
        (lists / name).write_text("".join(f"{path} {label}\r\n" for path, label in rows))
        for path, _ in rows:
            pixels = random.integers(256, size=(4, 4, 3), dtype=np.uint8)
            save(Path("openood/images_classic", path), pixels)
    return lists


def test_openood_keeps_its_parts_and_its_near_and_far_sets():
    known = {"train_cifar10.txt": 60, "val_cifar10.txt": 30, "test_cifar10.txt": 20}
    near, far = (
        {"test_cifar100.txt": 7, "test_tin.txt": 5},
        {"test_mnist.txt": 4, "test_texture.txt": 3},
    )
    write_lists(known | near | far | {"val_tin.txt": 9})
    far = [f"openood-{name}:benchmark=cifar10" for name in ("mnist", "textures")]
    record = quick_run("openood:benchmark=cifar10", unknown=None, far=far)
    counts = record.task.counts[0]
    assert (counts.train, counts.validation, counts.known, counts.near) == (60, 30, 20, 12)
    assert (record.task.classes, record.protocol.options.unknown) == (
        ["0", "1"],
        ["cifar100", "tin"],
    )
    assert [(f.name, f.size) for f in record.far] == [("openood-mnist", 4), ("openood-textures", 3)]


@pytest.mark.parametrize(
    ("spec", "line", "message"),
    [
        ("openood-mnist", "", "Say which of OpenOOD's benchmarks"),
        ("openood-svhn:benchmark=cifar10", "", r"no .*test_svhn\.txt"),
        ("openood-mnist:benchmark=cifar10", "../a.png -1", "Line 3"),
        ("openood-mnist:benchmark=cifar10", "a.png", "Line 3"),
    ],
)
def test_openood_names_what_is_wrong(spec, line, message):
    with (write_lists({"test_mnist.txt": 2}) / "test_mnist.txt").open("a") as table:
        table.write(line)
    with pytest.raises(OsrbenchError, match=message):
        load_manifest(spec)
