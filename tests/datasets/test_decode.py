import itertools
import os
import struct
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from osrbench import OsrbenchError
from osrbench.datasets import decode
from osrbench.datasets.images import Images

Y, X = np.mgrid[:48, :64]
PIXELS = np.dstack([4 * X, 5 * Y, 2 * (X + Y)]).astype(np.uint8)
COLOUR, GREY = Image.fromarray(PIXELS), Image.fromarray(PIXELS[..., 0])
PALETTE = COLOUR.quantize(16)


def saved(image, name, **options):
    image.save(name, **options)
    return Path(name)


@pytest.mark.parametrize(
    ("clean", "image", "name", "options"),
    [
        (COLOUR, COLOUR.convert("RGBA"), "a.png", {}),
        (COLOUR, COLOUR.convert("CMYK"), "a.tiff", {}),
        (COLOUR, COLOUR, "png inside.JPG", {"format": "PNG"}),
        (COLOUR, COLOUR, "снимок 皮膚.webp", {"lossless": True}),
        (COLOUR, COLOUR, "a.bmp", {}),
        (GREY, GREY, "a.png", {}),
        (GREY, GREY.convert("LA"), "a.png", {}),
        (GREY, Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257), "a.png", {}),
        (GREY, Image.fromarray(PIXELS[..., 0].astype(">u2") * np.uint16(257)), "a.tiff", {}),
        (PALETTE, PALETTE, "a.png", {}),
        (Image.new("RGB", (9, 9), "white"), Image.new("RGBA", (9, 9), (9, 9, 9, 0)), "a.png", {}),
    ],
)
def test_ordinary_files_give_the_clean_pixels(clean, image, name, options):
    path, reference = saved(image, name, **options), saved(clean.convert("RGB"), "clean.png")
    np.testing.assert_array_equal(decode.decode(path, 32), decode.decode(reference, 32))
    assert decode.identity(path) == decode.identity(reference)


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "RGB"), ("a.jpg", "RGB"), ("a.jpg", "CMYK"), ("a.tiff", "RGB"), ("a.webp", "RGB")],
)
def test_exif_rotation_is_applied(name, mode):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved(COLOUR.rotate(90, expand=True).convert(mode), name, exif=exif)
    assert np.abs(decode.decode(path, 16).astype(int) - decode.decode(PIXELS, 16)).mean() < 3


def test_heic_reads_with_the_extra_and_names_it_without(monkeypatch):
    pytest.importorskip("pillow_heif").from_pillow(COLOUR).save("a.heic", quality=95)
    assert (
        np.abs(decode.decode(Path("a.heic"), 16).astype(int) - decode.decode(PIXELS, 16)).mean() < 3
    )
    monkeypatch.setattr(decode, "_formats", lambda: decode.FORMATS)
    with pytest.raises(OsrbenchError, match="'heic' extra"):
        decode.decode(Path("a.heic"), 16)


@pytest.mark.parametrize("side", [9000, 14000])
def test_too_many_pixels_are_refused_from_the_header(side):
    Path("big.pgm").write_bytes(b"P5 %d %d 255\n" % (side, side))
    with pytest.raises(OsrbenchError, match="limit of 80,000,000 pixels"):
        decode.decode(Path("big.pgm"), 16)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_empty_and_cut_off_files_are_named(name, kept):
    data = saved(COLOUR, name).read_bytes()
    Path(name).write_bytes(data[: int(kept * len(data))])
    with pytest.raises(OsrbenchError, match=f"Cannot read {name}"):
        decode.decode(Path(name), 16)


def test_real_originals_are_close_to_a_plain_full_decode(shared):
    files = sorted((shared / "originals").rglob("*.[jp][pn]g"))[::5]
    assert len(files) == 10
    for file in files:
        plain = np.asarray(Image.open(file).convert("RGB").resize((224, 224)), dtype=int)
        assert np.abs(plain - decode.decode(file, 224)).mean() < 1.5


def colour_png(values, name):
    """Pillow cannot write 16-bit colour."""

    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    return Path(name)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_pixels_of_any_depth_in_a_wider_file_are_not_black(bits):
    values = PIXELS.astype(np.uint16) << (bits - 8)
    for kind, name in (("u2", "a.png"), (">u2", "a.tiff"), ("i4", "b.tiff"), ("f4", "c.tiff")):
        path = saved(Image.fromarray(values[..., 0].astype(kind)), name)
        np.testing.assert_array_equal(decode.decode(path, 32), decode.decode(GREY, 32))
    for colour in (values, np.dstack([values, np.full_like(X, 65535)])):
        path = colour_png(colour, "colour.png")
        np.testing.assert_array_equal(decode.decode(path, 32), decode.decode(PIXELS, 32))


def test_dark_pictures_stay_dark_and_fractions_are_scaled():
    dark = PIXELS[..., 0] // 20
    for values in (dark, dark.astype(np.uint16) * 257, (dark / 255).astype(np.float32)):
        path = saved(Image.fromarray(values), "a.tiff")
        np.testing.assert_array_equal(decode.decode(path, 32), decode.decode(dark, 32))


@pytest.mark.parametrize("value", [-1, 70_000, np.nan])
def test_pixels_of_no_known_range_are_refused(value):
    with pytest.raises(OsrbenchError, match="save it with 8 or 16 bits"):
        decode.decode(saved(Image.new("F", (4, 4), value), "a.tiff"), 4)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_malformed_exif_tag_is_passed_over(name):
    for tag, kind in itertools.product([0x011A, 0x0128, 0x0132, 0x8769, 0x8825], range(14)):
        tags = struct.pack(">HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack(
            ">HHI4s", tag, kind, 3, b"ab"
        )
        exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x02" + tags + bytes(4)
        path = saved(COLOUR.rotate(90, expand=True), name, exif=exif)
        assert np.abs(decode.decode(path, 16).astype(int) - decode.decode(PIXELS, 16)).mean() < 3


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tiff", "a.gif", "a.bmp", "a.webp"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_files_are_read_or_named(name):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x011A: 72.0, 0x010F: "maker"})
    data, random = saved(COLOUR, name, exif=exif).read_bytes(), np.random.default_rng(0)
    for _ in range(40):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(0, 150, 2)] = random.integers(0, 16, 2)
        with suppress(OsrbenchError):
            assert decode.decode(damaged.tobytes(), 8).shape == (8, 8, 3)


def test_a_pipe_or_folder_is_refused_unread():
    os.mkfifo("pipe.png")
    Path("folder.png").mkdir()
    for path in (Path("pipe.png"), Path("folder.png")):
        assert not decode.is_image(path)
        with pytest.raises(OsrbenchError, match=f"Cannot read {path}: not a regular file"):
            decode.decode(path, 8)


def test_images_are_known_by_their_content():
    assert decode.is_image(saved(COLOUR, "scan", format="JPEG"))
    assert decode.is_image(saved(COLOUR, "scan.1", format="PNG"))
    for text in ("", "BMI,age\n22,30\n", "P1,P2\n1,2\n"):
        Path("table.png").write_text(text)
        assert not decode.is_image(Path("table.png"))
    assert not decode.is_image(Path("absent.png"))


def test_all_kinds_of_source_mix():
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved(COLOUR.rotate(90, expand=True), "a.png", exif=exif)
    opened = Image.open(path)
    pixels = Images.of([PIXELS, path, path.read_bytes(), opened, COLOUR], 16).pixels()
    assert (pixels == pixels[0]).all()
    assert opened.size == (48, 64)
    assert (Images.of([path, opened], 16).transformed(np.asarray) == PIXELS).all()
    with pytest.raises(OsrbenchError, match="given as bytes: not an image"):
        Images.of([PIXELS, b"text"], 16).pixels()
