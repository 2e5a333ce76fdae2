import shutil
import tarfile
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import osrbench
from osrbench import OsrbenchError
from osrbench.authoring.dataset_checks import declared_classes
from osrbench.contracts import registry
from osrbench.datasets.loading import load_manifest
from osrbench.datasets.releases import folder_of
from osrbench.protocols.groups import find_groups
from tests.support import quick_run


def listed(name, folder):
    return list(registry.create(osrbench.Dataset, name).samples(osrbench.Files.under(folder)))


def test_pad_ufes_20_as_published(shared):
    found = osrbench.check_data("pad-ufes-20", shared / "data")
    assert found.counts == {"BCC": 845, "ACK": 730, "NEV": 244, "SEK": 235, "SCC": 192, "MEL": 52}
    assert (found.groups, len(found.duplicates), len(found.conflicts)) == (1373, 17, 13)
    assert all(len({name.split("_")[1] for name in same}) == 1 for same in found.duplicates)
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


@pytest.mark.parametrize("name", ["pad-ufes-20", "ham10000", "isic2019"])
def test_tables_are_found_under_any_name(shared, tmp_path, name):
    source = shared / "originals/isic2019" if name == "isic2019" else shared / "data" / name
    for number, table in enumerate(filter(Path.is_file, source.iterdir())):
        lines = table.read_text().splitlines(True)[:20]
        (tmp_path / f"copy ({number}).csv").write_text("".join(lines), "utf-16")
    (tmp_path / "notes.txt").write_text("path,label")
    dataset = registry.create(osrbench.Dataset, name)
    assert folder_of(dataset, tmp_path) == tmp_path
    assert len({sample.id for sample in listed(name, tmp_path)}) == 19


def test_grouping_by_lesion_keeps_the_patients_whole(shared):
    manifest = load_manifest("pad-ufes-20", shared / "data")
    groups, _ = find_groups(manifest, "lesion_id", None)
    assert set(pd.Series(groups).groupby(manifest.column("patient_id")).nunique()) == {1}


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


def test_a_dangerous_class_must_exist():
    class Misspelt(registry.load("dataset", "digits")):
        dangerous = ("seven",)

    with pytest.raises(OsrbenchError, match="`dangerous` has seven"):
        declared_classes(Misspelt())


def test_digits_are_scikit_learns():
    samples, theirs = load_manifest("digits").samples, load_digits()
    assert [int(s.label) for s in samples] == theirs.target.tolist()
    np.testing.assert_allclose([s.image for s in samples], theirs.images * 255 / 16, atol=1)
