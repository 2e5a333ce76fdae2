from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from osrbench import OsrbenchError
from osrbench.datasets import decode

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
