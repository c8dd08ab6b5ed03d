import os
from pathlib import Path

import pytest
from helpers import nyu_frame
from hypothesis import settings

from mirror_seg_core import MirrorSegmenter
from mirror_seg_ros.loopback import stay_on_loopback

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    report_multiple_bugs=False,
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A file's tests share their fixtures in one worker, and so do all that may use DDS."""
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            name = item.path.stem
            uses_dds = name.startswith(("test_node", "test_launch", "test_packaging"))
            item.add_marker(pytest.mark.xdist_group("dds" if uses_dds else name))


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """A cache of the tests' own, and DDS on loopback in a domain of its own."""
    kept = os.environ.get("MIRROR_SEG_TEST_CACHE")
    os.environ["MIRROR_SEG_CACHE"] = kept or str(tmp_path_factory.mktemp("cache"))
    stay_on_loopback()
    profile = Path(__file__).parent.parent / "config" / "shared_memory_localhost.xml"
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(profile)


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("MIRROR_SEG_DATA")
    if not folder:
        pytest.skip("MIRROR_SEG_DATA does not name the folder of real frames")
    return Path(folder)


@pytest.fixture(scope="session")
def segmenter(environment):
    return MirrorSegmenter.load(device="cpu")


@pytest.fixture(scope="session")
def mirror_ids(data):
    """Frames of `val` with a large mirror, less two hard ones: these tests are not benchmarks."""
    rows = (line.split(",") for line in (data / "nyu/index.csv").read_text().splitlines()[1:])
    large = [name for name, split, _, pixels in rows if split == "val" and int(pixels) > 20000]
    return [name for name in large if name not in ("00347", "00658")]


@pytest.fixture(scope="session")
def mirror_frames(data, mirror_ids):
    return [nyu_frame(data, name) for name in mirror_ids[:6]]


@pytest.fixture(scope="session")
def small_set(data, mirror_ids, tmp_path_factory):
    """Six labelled frames in the plain layout."""
    folder = tmp_path_factory.mktemp("small_set")
    for kind, suffix in (("image", "jpg"), ("depth", "png"), ("mask", "png")):
        (folder / kind).mkdir()
        for name in mirror_ids[:6]:
            source = data / "nyu/val" / kind / f"{name}.{suffix}"
            (folder / kind / source.name).write_bytes(source.read_bytes())
    return folder
