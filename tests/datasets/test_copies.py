import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance
from sklearn.datasets import load_digits

from osrbench.datasets import copies, decode
from osrbench.datasets.copies import copy_numbers
from osrbench.datasets.images import Images, Unreadable
from osrbench.datasets.likeness import Textures
from osrbench.datasets.loading import load_manifest


def photo(seed, size=(96, 72)):
    coarse = np.random.default_rng(seed).integers(40, 200, (14, 18, 3), np.uint8)
    return Image.fromarray(coarse).resize(size)


def encoded(image, quality):
    image.save(stream := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(stream)


def altered(image, random):
    """Some mix of the changes that a copy goes through."""
    if pose := random.integers(8):
        image = image.transpose(pose - 1)
    image = image.rotate(random.choice([0, 0, -4, 3]), Image.Resampling.BICUBIC)
    image = image.resize([int(side * random.uniform(0.6, 1.5)) for side in image.size])
    image = ImageEnhance.Brightness(image).enhance(random.uniform(0.85, 1.15))
    image = ImageEnhance.Contrast(image).enhance(random.uniform(0.85, 1.15))
    return encoded(image, int(random.integers(30, 95)))


def numbers_of(images):
    return copy_numbers(Images.of(images, 0))[0]


@pytest.mark.parametrize("heap", [32, 1024])
def test_altered_copies_are_found_across_collections(heap, monkeypatch):
    monkeypatch.setattr(copies, "HEAP", heap)
    random, photos = np.random.default_rng(heap), [photo(seed) for seed in range(100)]
    changed = [altered(image, random) for image in photos]
    ours, theirs = copy_numbers(Images.of(photos, 0), Images.of(changed, 0))
    assert len(set(ours)) == 100
    np.testing.assert_array_equal(ours, theirs)


def test_real_lesions_are_apart_and_their_copies_are_not(shared):
    files = sorted((shared / "data/pad-ufes-20/images").iterdir())[::24]
    random = np.random.default_rng(0)
    changed = [altered(Image.open(file), random) for file in files]
    ours, theirs = copy_numbers(Images.of(files, 0), Images.of(changed, 0))
    assert len(set(ours)) == len(files)
    assert (ours == theirs).mean() > 0.97


def test_crowds_of_close_copies_do_not_hide_each_other(monkeypatch):
    monkeypatch.setattr(copies, "HEAP", 64)
    random, original = np.random.default_rng(0), photo(0)
    versions = [np.asarray(altered(original, random)) for _ in range(4)]
    crowds = [v ^ random.integers(0, 2, v.shape, np.uint8) for v in versions for _ in range(40)]
    assert len(set(numbers_of(crowds))) == 1


def test_the_order_of_the_images_changes_nothing(monkeypatch):
    monkeypatch.setattr(copies, "HEAP", 8)
    monkeypatch.setattr(copies, "ROUNDS", 1)  # so few that what is found depends on the heaps
    random = np.random.default_rng(0)
    images = [altered(photo(seed // 2), random).copy() for seed in range(60)]
    images += [Image.new("L", (20, 20), seed // 2) for seed in range(10)]
    order = random.permutation(len(images))
    np.testing.assert_array_equal(numbers_of(images)[order], numbers_of([images[i] for i in order]))


def lesion(random):
    image = Image.new("L", (64, 64), 200)
    width, height = random.integers(12, 20, 2)
    ImageDraw.Draw(image).ellipse([32 - width, 32 - height, 32 + width, 32 + height], 80)
    return (np.asarray(image) + random.normal(0, 10, (64, 64))).clip(0, 255).astype(np.uint8)


def digits(side):
    small = (15 * load_digits().images[:500]).astype(np.uint8)
    return [Image.fromarray(digit).resize((side, side)) for digit in small]


@pytest.mark.parametrize(
    "make",
    [
        lambda random: digits(8),
        lambda random: digits(28),
        lambda random: [Image.new("RGB", (40, 40), (shade, 9, 9)) for shade in range(100)],
        lambda random: list(random.integers(0, 160, (200, 1, 2, 3), np.uint8)),
        lambda random: list(random.integers(150, 250, (200, 20, 24, 3), np.uint8)),
        lambda random: [lesion(random) for _ in range(200)],
    ],
    ids=["tiny digits", "digits", "flat", "two pixels", "noise", "one outline"],
)
def test_look_alikes_are_apart_and_identical_pixels_are_not(make):
    images = [np.asarray(image) for image in make(np.random.default_rng(0))]
    ours, theirs = copy_numbers(Images.of(images, 0), Images.of([np.rot90(images[7])], 0))
    assert len(set(ours)) == len(images)
    assert theirs == ours[7]


@pytest.mark.parametrize("contrast", np.geomspace(0.01, 1, 8))
def test_a_lossless_copy_of_a_large_jpeg_is_found_however_faint(contrast):
    ImageEnhance.Contrast(photo(0, (601, 530))).enhance(contrast).save("a.jpg")
    Image.open("a.jpg").save("a.bmp")
    assert len(set(numbers_of([Path("a.jpg"), Path("a.bmp")]))) == 1


def test_comparisons_grow_linearly(monkeypatch):
    monkeypatch.setattr(copies, "HEAP", 32)
    pairs, match = [], Textures.match
    monkeypatch.setattr(Textures, "match", lambda t, a, b: pairs.append(len(a)) or match(t, a, b))
    noise = list(np.random.default_rng(0).integers(0, 255, (600, 32, 32), np.uint8))
    numbers = numbers_of(noise + [noise[0]] * 300 + [np.zeros((32, 32), np.uint8)] * 300)
    assert len(set(numbers)) == 601
    assert sum(pairs) <= 600 * copies.ROUNDS * copies.CANDIDATES


def test_only_new_images_are_read(photos, monkeypatch, empty_cache):
    images = load_manifest(photos).images(0)
    copy_numbers(images[1:])
    read, thumbnail = [], decode.thumbnail
    monkeypatch.setattr(decode, "thumbnail", lambda source: read.append(1) or thumbnail(source))
    [numbers] = copy_numbers(images)
    assert len(read) == 1
    monkeypatch.setattr(copies, "_numbers", None)
    np.testing.assert_array_equal(copy_numbers(images)[0], numbers)


def test_all_unreadable_images_are_named():
    collections = [Images.of([photo(0), Path(name)], 0) for name in ("a.png", "b.png")]
    with pytest.raises(Unreadable, match=r"(?s)a\.png.*b\.png"):
        copy_numbers(*collections)


def test_collections_may_be_empty():
    none, one = Images.of([], 0), Images.of([photo(0)], 0)
    assert [len(numbers) for numbers in copy_numbers(none, one)] == [0, 1]
    assert len(copy_numbers(none)[0]) == 0
