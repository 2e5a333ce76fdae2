"""How alike two thumbnails are, at whichever angle and mirroring suits them best.

A thumbnail is reduced to its fine texture, which brightness and contrast hardly change. The texture
is read along rings about the centre, as a Fourier series in the angle. Turning the image then only
shifts the phases, and mirroring conjugates them, so one product compares two at all angles.
"""

import functools
from dataclasses import dataclass

import numpy as np

from osrbench.datasets.decode import THUMBNAIL
from osrbench.threads import slices

RINGS = np.arange(2, 15.1, 1.3)
"""Radii, in pixels of the thumbnail."""
HARMONICS = np.arange(1, 21)
NOISE = 3
"""Grey levels that compression may add to a thumbnail."""
FAINT, RICH = 2, 5
"""Strengths of texture: below the first there is nothing to compare, and the second is ample."""
LOOSEST, STRICTEST = 0.75, 0.99
"""The correlation asked of the most detailed images, and of the simplest."""
CONFIDENCE = 7
"""How many standard errors a copy's correlation must be from that of unrelated images."""
AT_ONCE = 1024


@dataclass(frozen=True)
class Textures:
    series: np.ndarray
    """Complex, N x rings x harmonics, each of length 1."""
    needed: np.ndarray
    """The correlation that shows a copy of each. Infinite where nothing can."""

    @classmethod
    def of(cls, thumbnails: np.ndarray) -> Textures:
        parts = [_describe(thumbnails[rows]) for rows in slices(len(thumbnails), AT_ONCE)]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def outlines(self, rows: np.ndarray) -> np.ndarray:
        """Unit vectors that turning and mirroring leave alone. Those of copies lie close."""
        sizes = np.abs(self.series)[:, _resolved()][rows]
        return _unit(sizes - sizes.mean(0))

    def match(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether each pair of rows shows one photo."""
        best = np.empty(len(first))
        for rows in slices(len(first), AT_ONCE):
            a, b = self.series[first[rows]], self.series[second[rows]]
            products = np.stack([np.einsum("nrh,nrh->nh", a, c) for c in (b, b.conj())])
            best[rows] = (products.view(np.float32) @ _turns()).max((0, 2))
        return best >= (self.needed[first] + self.needed[second]) / 2


def _describe(thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    texture = _texture(thumbnails.astype(np.float32))
    flat = texture.reshape(len(texture), -1) @ _basis()
    strength = np.linalg.norm(flat, axis=1)
    series = _unit(flat).view(np.complex64).reshape(len(flat), len(RINGS), -1)
    # Fisher: over n independent values, the artanh of a chance correlation deviates by 1 / sqrt(n).
    details = _independent_values(texture) * np.minimum(strength / RICH, 1) ** 2
    # Digits and drawings, known by their even background, resemble each other far beyond chance.
    background = [np.bincount(image.ravel()).max() / image.size for image in thumbnails]
    details *= np.interp(background, [0.1, 0.2], [1, 1 / 6])
    needed = np.tanh(CONFIDENCE / np.sqrt(details + 1e-9)).clip(LOOSEST, STRICTEST)
    return series, np.where(strength < FAINT, np.inf, needed)


def _texture(grey: np.ndarray) -> np.ndarray:
    """Fine detail, with strong edges played down: many photos share a frame or an outline."""
    detail = grey - _blurred(grey)
    power = _blurred(detail**2)
    usual = NOISE**2 + np.quantile(power, 0.25, axis=(1, 2), keepdims=True)
    return np.asarray(detail * np.sqrt(usual) / (power + usual), np.float32)


def _blurred(images: np.ndarray) -> np.ndarray:
    steps = np.arange(THUMBNAIL, dtype=np.float32)
    weights = np.exp(-((steps - steps[:, None]) ** 2) / 2).round(6)
    weights /= weights.sum(1, keepdims=True)
    return np.asarray(weights @ images @ weights.T)


def _independent_values(texture: np.ndarray) -> np.ndarray:
    """How many frequencies share the power."""
    power = np.abs(np.fft.rfft2(texture)) ** 2
    return np.asarray(power.sum((1, 2)) ** 2 / ((power**2).sum((1, 2)) + 1e-9))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9))


def _resolved() -> np.ndarray:
    """Rings x harmonics: whether the ring has enough pixels for the harmonic."""
    return np.less_equal(HARMONICS, 1.8 * RINGS[:, None])


@functools.cache
def _basis() -> np.ndarray:
    """From pixels to the series, with real and imaginary parts in alternate columns."""
    y, x = np.indices((THUMBNAIL, THUMBNAIL)).reshape(2, -1, 1, 1) - (THUMBNAIL - 1) / 2
    rings = np.exp(-((np.hypot(x, y) - RINGS[:, None]) ** 2)).round(6)
    waves = rings / np.linalg.norm(rings, axis=0) * np.exp(1j * HARMONICS * np.arctan2(y, x))
    return np.asarray(waves * _resolved(), np.complex64).reshape(THUMBNAIL**2, -1).view(np.float32)


@functools.cache
def _turns() -> np.ndarray:
    """From a series, laid out as in `_basis`, to its value at each whole degree."""
    waves = np.exp(1j * np.radians(np.arange(360))[:, None] * HARMONICS)
    return np.asarray(waves, np.complex64).view(np.float32).T
