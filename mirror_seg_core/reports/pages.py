"""Self-contained HTML reports. Whatever is put into them is escaped."""

from __future__ import annotations

import base64
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np


def _figure(value: float | None, metric: str = "") -> str:
    return "n/a" if value is None else f"{value:.{3 if metric in ('f_beta', 'mae') else 1}f}"


def _embedded(rgb: np.ndarray) -> str:
    jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.data).decode()}"


def render_page(template: Path, **values: Any) -> str:
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.filters.update(figure=_figure, embedded=_embedded)
    return environment.get_template(template.name).render(**values)
