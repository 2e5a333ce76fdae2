import os

import numpy as np
import pytest

import osrbench
from osrbench.storage import atomic, cache
from tests.support import quick_run


def test_a_failed_write_leaves_the_old_folder(tmp_path):
    def write(text, fail):
        with atomic.write_folder(tmp_path / "result") as draft:
            (draft / "file").write_text(text)
            if fail:
                raise KeyboardInterrupt

    write("old", False)
    with pytest.raises(KeyboardInterrupt):
        write("new", True)
    assert [path.read_text() for path in tmp_path.rglob("file")] == ["old"]


def test_pruning_drops_the_least_recently_used(empty_cache):
    for age, key in enumerate("abc"):
        cache.arrays("test", key, lambda: {"x": np.zeros(1000, np.uint8)})
        os.utime(cache.root() / "test" / key, (age, age))
    cache.arrays("test", "a", pytest.fail)
    cache.prune(2500)
    assert sorted(path.name for path in (cache.root() / "test").iterdir()) == ["a", "c"]


def test_a_run_keeps_the_cache_within_its_limit(empty_cache, photos, monkeypatch):
    monkeypatch.setenv("OSRBENCH_CACHE_GB", "0.00002")
    quick_run(photos)
    assert 0 < sum(osrbench.cache_usage().values()) <= 20_000


def test_clearing_spares_the_users_files(empty_cache):
    cache.value("test", "key", lambda: 1)
    own = cache.root().parent / "thesis" / "chapter" / "one.tex"
    atomic.write_file(own, b"text")
    osrbench.clear_cache()
    assert (osrbench.cache_usage(), own.read_bytes()) == ({}, b"text")
