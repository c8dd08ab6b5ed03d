"""Random paints, woods, tiles and pictures."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core.files import read_rgb
from mirror_seg_core.synthesis.mesh import TILE, Finish, Material, Triple


class Palette:
    """Draws materials for one room. `photos` end up in pictures, on screens and outside windows."""

    def __init__(self, rng: np.random.Generator, photos: Sequence[Path]) -> None:
        self.rng = rng
        self.photos = photos

    def colour(self, saturation: float = 0.8, darkest: float = 0.1) -> Triple:
        rng = self.rng
        hue = rng.normal(0.09, 0.04) % 1 if rng.random() < 0.6 else rng.random()
        return colorsys.hsv_to_rgb(hue, saturation * rng.random() ** 2, rng.uniform(darkest, 0.95))

    def plain(self) -> Material:
        return Material(self.colour(), gloss=self._gloss(0.2))

    def paint(self) -> Material:
        return Material(self.colour(0.5, 0.6), self._shaded(self._noise(6, 6), 0.04), 3.0)

    def wood(self) -> Material:
        rng = self.rng
        colour = colorsys.hsv_to_rgb(rng.uniform(0.04, 0.1), *rng.uniform((0.3, 0.2), (0.75, 0.85)))
        grain = self._noise(48, 3) + self._noise(8, 1, cv2.INTER_NEAREST)
        return Material(colour, self._shaded(grain, 0.2), rng.uniform(0.6, 2), self._gloss(0.3))

    def metal(self) -> Material:
        grey = self.rng.uniform(0.45, 0.8)
        brushed = self._shaded(self._noise(1, 40), 0.12)
        return Material((grey, grey, grey), brushed, gloss=self.rng.uniform(0.1, 0.25))

    def tiles(self) -> Material:
        rng = self.rng
        count = int(rng.choice([2, 4, 8]))
        pattern = self._noise(count, count, cv2.INTER_NEAREST) + self._noise(24, 24) / 2
        texture = self._shaded(pattern, rng.uniform(0.02, 0.3))
        texture[:: TILE // count] = texture[:, :: TILE // count] = rng.integers(90, 255)
        size = count * rng.uniform(0.1, 0.5)
        return Material(self.colour(0.5, 0.35), texture, size, self._gloss(0.6))

    def fabric(self) -> Material:
        pattern = self._noise(*self.rng.choice([1, 8, 32, 128], 2)) + self._noise(64, 64)
        return Material(self.colour(), self._shaded(pattern, self.rng.uniform(0.05, 0.4)))

    def wall(self) -> Material:
        makers = [self.paint, self.tiles, self.wood, self.fabric]
        return makers[self.rng.choice(4, p=[0.72, 0.14, 0.06, 0.08])]()

    def floor(self) -> Material:
        return [self.wood, self.tiles, self.fabric][self.rng.integers(3)]()

    def trim(self) -> Material:
        if self.rng.random() < 0.35:
            return Material((0.9, 0.9, 0.88))
        return [self.wood, self.wood, self.metal, self.plain][self.rng.integers(4)]()

    def frame(self) -> Material:
        """Plain, or carved and gilded."""
        if self.rng.random() < 0.75:
            return self.trim()
        carving = self._shaded(self._noise(16, 16), self.rng.uniform(0.4, 0.9))
        return Material(self.colour(0.7, 0.4), carving, self.rng.uniform(0.15, 0.6))

    def mirror(self) -> Material:
        red, green, blue = self.rng.uniform(0.88, 0.99) - self.rng.random(3) * (0.03, 0.01, 0.03)
        return Material((red, green, blue), finish=Finish.MIRROR)

    def glass(self) -> Material:
        red, green, blue = self.rng.uniform(0.88, 1) - self.rng.random(3) * (0.08, 0.01, 0.04)
        return Material((red, green, blue), gloss=self.rng.uniform(0.05, 0.2), finish=Finish.GLASS)

    def picture(self, finish: Finish = Finish.MATTE) -> Material:
        rng = self.rng
        if self.photos and rng.random() < 0.6:
            photo = read_rgb(self.photos[int(rng.integers(len(self.photos)))])
            texture = cv2.resize(photo, (TILE, TILE), interpolation=cv2.INTER_AREA)
        else:
            texture = self._artwork()
        return Material(texture=texture, repeat=0, gloss=self._gloss(0.4), finish=finish)

    def outdoors(self) -> Material:
        """Sky above ragged greenery, from dusk to blinding."""
        rng = self.rng
        height = np.linspace(1, 0, TILE)[:, None] + self._noise(12, 12) * 0.4
        ground = self._shaded(self._noise(40, 40), 0.8) * rng.uniform(0.2, 0.6, 3)
        texture = np.where(height[..., None] > rng.uniform(0.5, 0.9), (215, 230, 255), ground)
        level = rng.uniform(0.8, 2.2) if rng.random() < 0.85 else 0.15
        return Material((level, level, level), texture.astype(np.uint8), 0, finish=Finish.GLOWING)

    def _artwork(self) -> np.ndarray:
        rng = self.rng
        canvas = np.full((TILE, TILE, 3), np.multiply(self.colour(0.6, 0.3), 255), np.uint8)
        for _ in range(rng.integers(2, 40)):
            corners = rng.integers(0, TILE, 2) + rng.normal(0, rng.uniform(3, 30), (4, 2))
            cv2.fillPoly(canvas, [corners.astype(np.int32)], [255 * c for c in self.colour(1)])
        return cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.3, 2))

    def _gloss(self, chance: float) -> float:
        return self.rng.uniform(0.02, 0.15) if self.rng.random() < chance else 0.0

    def _noise(self, rows: int, columns: int, interpolation: int = cv2.INTER_CUBIC) -> np.ndarray:
        return cv2.resize(self.rng.random((rows, columns)), (TILE, TILE), None, 0, 0, interpolation)

    @staticmethod
    def _shaded(pattern: np.ndarray, contrast: float) -> np.ndarray:
        grey = np.clip(255 * (1 - contrast * pattern), 0, 255).astype(np.uint8)
        return np.repeat(grey[..., None], 3, axis=2)
