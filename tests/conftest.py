import os

import pytest
from hypothesis import settings

from osrbench.contracts import registry
from tests import support

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def isolated(tmp_path_factory):
    """No test touches the user's cache or data, or downloads a dataset."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OSRBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("OSRBENCH_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setenv("OSRBENCH_OFFLINE", "1")
        yield


@pytest.fixture(autouse=True)
def in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """Call it to switch to a cache that holds nothing."""

    def switch():
        monkeypatch.setenv("OSRBENCH_CACHE", str(tmp_path / f"cache-{os.urandom(4).hex()}"))

    switch()
    return switch


@pytest.fixture(scope="session")
def shared():
    if not (support.SHARED / "data").is_dir():
        pytest.skip("needs the real images in ../shared/data")
    return support.SHARED


@pytest.fixture
def photos(tmp_path):
    return support.make_photos(tmp_path / "photos")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on the import path of this process and its children."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    yield folder
    support.forget_modules(folder)
    registry._entry_points.cache_clear()
