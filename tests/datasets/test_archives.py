import io
import tarfile
import zipfile

import pytest

from osrbench import Files, OsrbenchError
from osrbench.datasets import archives


def make_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, data in members.items():
            zipped.writestr(name, data)
    return path


@pytest.mark.parametrize(
    "name", ["../out.txt", "a/../../out.txt", "/out.txt", "..\\out.txt", "C:/out.txt"]
)
def test_an_entry_outside_the_folder_is_refused(tmp_path, name):
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as tarred:
        tarred.addfile(tarfile.TarInfo(name), io.BytesIO())
    for archive in (tmp_path / "a.tgz", make_zip(tmp_path / "a.zip", {name: "x"})):
        with pytest.raises(OsrbenchError, match="points outside"):
            archives.unpack(archive)


def test_expansion_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1000)
    with pytest.raises(OsrbenchError, match="expands to over 20 times"):
        archives.unpack(make_zip(tmp_path / "a.zip", {"zeros": bytes(10**6)}))


def test_a_damaged_archive_is_named(tmp_path):
    (tmp_path / "a.zip").write_text("<html>")
    with pytest.raises(OsrbenchError, match=r"a\.zip is damaged"):
        archives.unpack(tmp_path / "a.zip")


def test_a_damaged_unpacked_file_is_unpacked_again(tmp_path):
    archive = make_zip(tmp_path / "a.zip", {"a.txt": "whole"})
    (archives.unpack(archive) / "a.txt").write_text("hole")
    assert (archives.unpack(archive) / "a.txt").read_text() == "whole"


def test_equal_copies_are_harmless_and_different_ones_ambiguous(tmp_path):
    make_zip(tmp_path / "a.zip", {"1/x.jpg": "a", "2/X.JPG": "a", "1/y.jpg": "a", "2/y.png": "bb"})
    files = Files.under(tmp_path).unpacked()
    assert files.image("x").read_text() == "a"
    with pytest.raises(OsrbenchError, match="have one name, and their content differs"):
        files.image("y")
