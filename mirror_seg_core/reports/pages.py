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


def _clock(seconds: float) -> str:
    """Such as 2:05, or 0:01.5."""
    minutes, rest = divmod(round(max(seconds, 0), 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}".removesuffix(".0")


def embedded(rgb: np.ndarray, kind: str = "jpeg") -> str:
    """As a data URL."""
    settings = [cv2.IMWRITE_JPEG_QUALITY, 85] if kind == "jpeg" else []
    data = cv2.imencode(f".{kind}", rgb[..., ::-1], settings)[1]
    return f"data:image/{kind};base64,{base64.b64encode(data.data).decode()}"


def render_page(template: Path, **values: Any) -> str:
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.filters.update(figure=_figure, clock=_clock, embedded=embedded)
    return environment.get_template(template.name).render(**values)
