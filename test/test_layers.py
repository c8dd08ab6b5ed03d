"""Imports point one way."""

import ast

import pytest
from helpers import ROOT

import mirror_seg_core

CORE = "mirror_seg_core"
LAYERS = [
    "errors overlap progress compatibility",
    "geometry frame",
    "result files",
    "models photos destinations",
    "detection",
    "mapping",
    "pipeline",
    "messages datasets",
    "reports",
    "evaluation",
    "bags training",
    "synthesis timing",
    "cli",
]
"""Parts of the core. Each may import those on its own line and above it."""
RANKS = {part: rank for rank, line in enumerate(LAYERS) for part in line.split()}
FORBIDDEN = {
    CORE: ("rclpy", "sensor_msgs", "cv_bridge", "mirror_seg_ros"),
    f"{CORE}.geometry": ("torch",),
    f"{CORE}.mapping": ("torch",),
    "mirror_seg_ros": ("cv_bridge", f"{CORE}.training", f"{CORE}.synthesis"),
    "mirror_seg_ros.node": (f"{CORE}.reports.pages", f"{CORE}.bags", f"{CORE}.evaluation"),
}


def imports(module, source):
    """Each imported name in full. The package's public names count as their own modules."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = module.split(".")[: -node.level] if node.level else []
            origin = ".".join([*package, *filter(None, [node.module])])
            homes = mirror_seg_core._HOMES if origin == CORE else {}
            yield from (f"{origin}.{homes.get(alias.name, alias.name)}" for alias in node.names)


def wrong_imports(module, source):
    def rank(name):
        package, part, *_ = *name.split("."), None
        return RANKS[part] if package == CORE and part not in (None, "__init__") else None

    forbidden = tuple(
        n for own, names in FORBIDDEN.items() if module.startswith(own) for n in names
    )
    return [
        name
        for name in imports(module, source)
        if name.startswith(forbidden)
        or (rank(module) is not None and (rank(name) or 0) > rank(module))
    ]


def test_imports_point_one_way():
    for path in ROOT.glob("mirror_seg_*/**/*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        assert wrong_imports(module, path.read_text()) == [], module


@pytest.mark.parametrize(
    "line",
    [
        "from mirror_seg_core import errors, pipeline",
        "from mirror_seg_core import MirrorSegmenter",
        "import os, mirror_seg_core.pipeline",
        "from ..pipeline import MirrorSegmenter",
        "from .. import pipeline",
        "def late():\n    import torch",
    ],
)
def test_every_form_of_a_wrong_import_is_caught(line):
    assert len(wrong_imports(f"{CORE}.geometry.depth", line)) == 1
