"""Turn one image into RGB pixels, as a viewer would show it."""

import functools
import hashlib
import io
import itertools
import re
import stat
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile, ImageOps, JpegImagePlugin, UnidentifiedImageError
lazy import pillow_heif

from osrbench.errors import OsrbenchError

MAX_PIXELS = 80_000_000
FORMATS = ("PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")
JPEG_START = b"\xff\xd8\xff"
HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1")
DEPTHS = (8, 10, 12, 14, 16)
"""The bits a pixel that cameras and scanners fill."""
DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")
OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
THUMBNAIL = 32
TINY = 16
"""A side shorter than this leaves too few pixels to tell a copy from a look-alike."""

Source = Path | bytes | np.ndarray | Image.Image
"""A file, a file's content, uint8 pixels or a Pillow image."""

# MAX_PIXELS is stricter than Pillow's own limit, and refuses where that only warns.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Damaged metadata, which is passed over.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


@functools.cache
def _formats() -> tuple[str, ...]:
    try:
        pillow_heif.register_heif_opener()
    except ImportError:
        return FORMATS
    return (*FORMATS, "HEIF")


class _Jpeg(JpegImagePlugin.JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """Left out, since a malformed resolution makes Pillow refuse the whole file."""


def _stream(file: Path | bytes) -> BinaryIO:
    if isinstance(file, bytes):
        return io.BytesIO(file)
    if not stat.S_ISREG(file.stat().st_mode):
        raise ValueError("not a regular file")  # reading a pipe or a device may never end
    return file.open("rb")


@contextmanager
def _header(file: Path | bytes) -> Iterator[ImageFile.ImageFile]:
    """The image with its pixels still unread."""
    with _stream(file) as stream:
        jpeg = stream.read(3) == JPEG_START
        stream.seek(0)
        yield _Jpeg(stream) if jpeg else Image.open(stream, formats=_formats())


def _is_heic(file: Path | bytes) -> bool:
    with _stream(file) as stream:
        return stream.read(12)[4:] in HEIC_BRANDS


def is_image(path: Path) -> bool:
    """Whether this is a regular file that begins as an image does, whatever its name."""
    try:
        with _header(path):
            return True
    except UnidentifiedImageError:
        return _is_heic(path)
    except Exception as error:
        return isinstance(error, Image.DecompressionBombError)


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    # Pillow turns the pixels first and then rewrites the tags, which a malformed one can stop.
    with suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _eight_bits(values: np.ndarray) -> np.ndarray:
    """Scale by the least depth that holds the values: files do not say how many bits they use."""
    top = values.max()
    if not 0 <= values.min() <= top < 2**16:
        raise ValueError("its pixels are not within 0 to 65,535; save it with 8 or 16 bits")
    if values.dtype.kind == "f":
        values = np.rint(255 * values if top <= 1 else values)
    values = values.astype(np.uint16)
    depth = next(bits for bits in DEPTHS if values.max() < 2**bits)
    widened = not (values % 257).any()  # 8 bits stretched over all 16, however dark the picture
    return (values >> (8 if widened else depth - 8)).astype(np.uint8)


def _low_bytes(file: Path | bytes) -> np.ndarray:
    """What Pillow drops from 16-bit colour. It keeps them if told the opposite byte order."""

    def swapped(mode: str) -> str:
        return DEEP_COLOUR.sub(lambda found: found[1] + OTHER_BYTE[found[2]], mode)

    with _header(file) as image:
        for number, tile in enumerate(image.tile):
            how = tile.args
            assert how is not None
            how = swapped(how) if isinstance(how, str) else (swapped(how[0]), *how[1:])
            image.tile[number] = tile._replace(args=how)
        return np.asarray(_upright(image))


def _load(file: Path | bytes, size: int | None) -> Image.Image:
    with _header(file) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if size:
            image.draft("RGB", (size, size))  # JPEG can skip detail that resizing would drop
        deep = any(DEEP_COLOUR.search(str(tile.args)) for tile in image.tile)
        if not deep:
            return _to_rgb(_upright(image))
        pixels = np.array(_upright(image))
    values = pixels.astype(np.uint16) << 8 | _low_bytes(file)
    pixels[..., :3] = _eight_bits(values[..., :3])
    return _to_rgb(Image.fromarray(pixels))


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
        if image.getchannel("A").getextrema()[0] != 255:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image if image.mode == "RGB" else image.convert("RGB")


def read(source: Source, size: int | None = None) -> Image.Image:
    """The upright RGB image. Given a `size`, it may come reduced, though never below that."""
    try:
        if isinstance(source, Path | bytes):
            return _load(source, size)
        if isinstance(source, np.ndarray):
            return _to_rgb(Image.fromarray(source))
        return _to_rgb(_upright(source.copy()))
    except Image.DecompressionBombError:
        reason = f"over the limit of {MAX_PIXELS:,} pixels; resize it"
    except UnidentifiedImageError:
        reason = "not an image in a known format"
        if isinstance(source, Path | bytes) and _is_heic(source):
            reason = "HEIC needs the 'heic' extra: pip install '.[heic]' in osrbench's folder"
    except Exception as error:  # Pillow's readers raise all kinds on a damaged file
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    name = source if isinstance(source, Path) else f"an image given as {type(source).__name__}"
    raise OsrbenchError(f"Cannot read {name}: {reason}.")


def decode(source: Source, size: int) -> np.ndarray:
    """The upright image stretched to a square: uint8, size x size x 3."""
    return np.asarray(read(source, size).resize((size, size), Image.Resampling.BICUBIC))


def thumbnail(source: Source) -> np.ndarray:
    """The image as a small grey square, which is blank for a tiny one."""
    image = read(source, 4 * THUMBNAIL)
    if min(image.size) < TINY:
        return np.zeros((THUMBNAIL, THUMBNAIL), np.uint8)
    return np.asarray(image.convert("L").resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR))


def identity(source: Source) -> str:
    """A hash that is equal for equal pixels, even mirrored or turned, in any file format."""
    image = read(source)
    return min(
        hashlib.sha256(repr(pose.size).encode() + pose.tobytes()).hexdigest()
        for pose in itertools.chain([image], map(image.transpose, Image.Transpose))
    )
