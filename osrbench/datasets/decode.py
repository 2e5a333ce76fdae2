"""Turn one image file or array into RGB pixels, as a viewer would show it."""

import functools
import hashlib
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
lazy import pillow_heif

from osrbench.errors import OsrbenchError

MAX_PIXELS = 80_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")

Source = Path | np.ndarray

# MAX_PIXELS is stricter than Pillow's own limit, and refuses where that only warns.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@functools.cache
def _formats() -> tuple[str, ...]:
    try:
        pillow_heif.register_heif_opener()
    except ImportError:
        return FORMATS
    return (*FORMATS, "HEIF")


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise ValueError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
        image = Image.fromarray((values >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
        if image.getchannel("A").getextrema()[0] != 255:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _open(source: Source, size: int | None) -> Image.Image:
    if isinstance(source, np.ndarray):
        return _to_rgb(Image.fromarray(source))
    try:
        with Image.open(source, formats=_formats()) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if size:
                image.draft("RGB", (size, size))  # JPEG can skip detail that resizing would drop
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image)
    except Image.DecompressionBombError:
        reason = f"over the limit of {MAX_PIXELS:,} pixels; resize it"
    except UnidentifiedImageError:
        reason = "not an image in a known format"
        with source.open("rb") as file:
            if file.read(12)[4:] in (b"ftypheic", b"ftypheix", b"ftypmif1"):
                reason = "HEIC needs the 'heic' extra: pip install '.[heic]' in osrbench's folder"
    except (OSError, ValueError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    raise OsrbenchError(f"Cannot read {source}: {reason}.")


def decode(source: Source, size: int) -> np.ndarray:
    """The upright image stretched to a square: uint8, size x size x 3."""
    return np.asarray(_open(source, size).resize((size, size), Image.Resampling.BICUBIC))


def identity(source: Source) -> str:
    """A hash that is equal for equal pixels, whatever the file's format and metadata."""
    image = _open(source, None)
    hashed = hashlib.sha256(repr(image.size).encode())
    hashed.update(image.tobytes())
    return hashed.hexdigest()
