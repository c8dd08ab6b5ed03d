"""The Fast DDS profile that carries large images and never waits for a slow link. Needs no ROS."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_USERS_CHOICES = (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")
_SHARED_MEMORY = Path("/dev/shm")
_NEEDED_BYTES = 70 * 2**20


def config_folder() -> Path:
    """In a checkout, a colcon install or a pip install."""
    above = Path(__file__).resolve().parents
    places = [above[1] / "config", *(each / "share/mirror_seg_ros/config" for each in above)]
    return next((place for place in places if (place / "mirror_seg.yaml").exists()), places[0])


def profile_environment() -> dict[str, str]:
    """Empty if the user has configured Fast DDS, or shared memory has no room for the segment."""
    chosen = any(map(os.environ.get, _USERS_CHOICES))
    if chosen or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        return {}
    if not _SHARED_MEMORY.is_dir() or shutil.disk_usage(_SHARED_MEMORY).free < _NEEDED_BYTES:
        return {}
    local = os.environ.get("ROS_LOCALHOST_ONLY") == "1" or (
        os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
    )
    profile = "shared_memory_localhost.xml" if local else "shared_memory.xml"
    return {PROFILE_VARIABLE: str(config_folder() / profile)}


def use_shipped_profile() -> None:
    """For this process and its children. Call it before the first node is made."""
    os.environ.update(profile_environment())
