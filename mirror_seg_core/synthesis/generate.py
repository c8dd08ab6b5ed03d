"""Render rooms into the plain data-set layout. Room N depends only on the seed and N."""

from __future__ import annotations

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mirror_seg_core.bags.clips import write_clip
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import atomic, files_by_stem, write_image
from mirror_seg_core.synthesis import cameras
from mirror_seg_core.synthesis.cameras import Camera
from mirror_seg_core.synthesis.drives import RATE_HZ, recorded_frames
from mirror_seg_core.synthesis.fixtures import FLOOR_MIRRORS
from mirror_seg_core.synthesis.furniture import Piece, read_catalogue
from mirror_seg_core.synthesis.renderer import Renderer, Rendering, photograph
from mirror_seg_core.synthesis.rooms import Room, RoomBuilder, Subject, build_robot
from mirror_seg_core.synthesis.routes import DOORWAYS
from mirror_seg_core.synthesis.staging import Stage
from mirror_seg_core.synthesis.tours import Tour

_FLOOR_MIRRORS = {builder.__name__ for builder in FLOOR_MIRRORS}


@dataclass(frozen=True)
class Settings:
    """With `drives`, each room gives one sequence of `frames` in a folder of its own.

    With `tours`, a building takes the room's place, and its sequence has at most `frames`. With
    `every` above 1, only those frames of it are rendered, as stills.
    """

    seed: int
    frames: int
    width: int
    drives: bool
    photos: str | None
    tours: bool = False
    every: int = 1

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.width * 3 // 4


def generate(out: Path, rooms: int, settings: Settings, furniture: Path) -> None:
    """Render the rooms below `rooms` that `out` does not hold yet."""
    catalogue = read_catalogue(furniture)
    photos = list(files_by_stem(Path(settings.photos)).values()) if settings.photos else []
    if settings.photos and not photos:
        raise MirrorSegError(f"No images in {settings.photos}; check --photos.")
    _claim(out, settings)
    for number in tqdm(range(rooms), "Rendering", unit="room", disable=None):
        finished = out / ".finished" / str(number)
        if not finished.exists():
            render = _render_tour if settings.tours else _render_room
            render(out, number, settings, catalogue, photos)
            finished.touch()


def _claim(out: Path, settings: Settings) -> None:
    """Refuse a folder that holds anything but an earlier run with these settings."""
    record = out / "synth.json"
    earlier = Settings(**json.loads(record.read_text())) if record.is_file() else None
    if any(out.glob("*")) and earlier != settings:
        raise MirrorSegError(
            f"{out} holds other data; choose a new --out, or resume with the settings in {record}."
        )
    (out / ".finished").mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(asdict(settings)))


def _render_room(
    out: Path, number: int, settings: Settings, catalogue: Sequence[Piece], photos: Sequence[Path]
) -> None:
    rng = np.random.default_rng([settings.seed, number])
    shots: list[tuple[Camera, Subject]] = []
    while not shots:
        builder = RoomBuilder(rng, catalogue, photos)
        room = builder.build()
        shots = (
            _drive(rng, room, number, settings) if settings.drives else _stills(rng, room, settings)
        )
    robot = build_robot(builder.palette) if rng.random() < 0.6 else None
    renderer = Renderer(room.mesh, np.array(room.lamps), robot, ambient=rng.uniform(0.25, 0.8))
    folder = out / f"{number:05d}" if settings.drives else out
    for index, (camera, subject) in enumerate(shots):
        name = f"{number:05d}_{index:03d}"
        rendering = renderer.render(camera, seed=index)
        exposure = np.random.default_rng([settings.seed, number, 0 if settings.drives else index])
        description: dict[str, object] = {
            "room": room.style,
            "subject": subject.kind,
            "subject_centre": subject.centre.tolist(),
            "subject_normal": subject.normal.tolist(),
            "subject_width": subject.width,
            "planes": _mirror_planes(rendering, camera),
        }
        _write_frame(folder, name, rendering, camera, exposure, description)
    if settings.drives:
        shutil.rmtree(folder / "bag", ignore_errors=True)
        write_clip(folder / "bag", recorded_frames(folder), RATE_HZ)


def render_lap(
    folder: Path,
    number: int,
    settings: Settings,
    catalogue: Sequence[Piece],
    photos: Sequence[Path] = (),
    lap: int = 0,
) -> Stage:
    """Write the frames of one of a tour's two laps."""
    rng = np.random.default_rng([settings.seed, number])
    stage = Stage(rng, catalogue, photos, settings.size, settings.frames)
    for index, (camera, rendering) in enumerate(stage.views(settings.every, lap)):
        exposure = np.random.default_rng([settings.seed, number, index * (settings.every > 1)])
        _write_frame(folder, f"{number:05d}_{index:03d}", rendering, camera, exposure, {})
    return stage


def _render_tour(
    out: Path, number: int, settings: Settings, catalogue: Sequence[Piece], photos: Sequence[Path]
) -> None:
    folder = out / f"{number:05d}"
    stage = render_lap(folder, number, settings, catalogue, photos)
    if settings.every > 1:
        return
    for name, lap in zip(("lap.npz", "second_lap.npz"), stage.laps(), strict=True):
        lap.save(folder / name)
    (folder / "tour.json").write_text(json.dumps(stage.truth()))
    shutil.rmtree(folder / "bag", ignore_errors=True)
    Tour(folder).write_bag(folder / "bag")


def _stills(
    rng: np.random.Generator, room: Room, settings: Settings
) -> list[tuple[Camera, Subject]]:
    pixels = settings.size[0] * settings.size[1]
    views = (cameras.random_view(rng, room, pixels) for _ in range(2 * settings.frames))
    return [view for view in views if view][: settings.frames]


def _drive(
    rng: np.random.Generator, room: Room, number: int, settings: Settings
) -> list[tuple[Camera, Subject]]:
    """Even rooms lead to a floor-length mirror, odd rooms to an open doorway or passage."""
    kinds = DOORWAYS if number % 2 else _FLOOR_MIRRORS
    for subject in (subject for subject in room.subjects if subject.kind in kinds):
        if path := cameras.approach(rng, room, subject, settings.size, settings.frames):
            return [(camera, subject) for camera in path]
    return []


def _write_frame(
    folder: Path,
    name: str,
    rendering: Rendering,
    camera: Camera,
    exposure: np.random.Generator,
    description: dict[str, object],
) -> None:
    write_image(folder / "image" / f"{name}.jpg", photograph(rendering.radiance, exposure))
    for kind, metres in (("depth", rendering.depth), ("true_depth", rendering.true_depth)):
        millimetres = np.where(metres < 65, metres * 1000, 0).round().astype(np.uint16)
        write_image(folder / kind / f"{name}.png", millimetres)
    write_image(folder / "mask" / f"{name}.png", rendering.mirror)
    write_image(folder / "glass" / f"{name}.png", rendering.glass)
    camera.intrinsics.write(folder / "intrinsics" / f"{name}.txt")
    with atomic(folder / "meta" / f"{name}.json") as scratch:
        scratch.write_text(json.dumps({**description, "pose": camera.pose.tolist()}))


def _mirror_planes(rendering: Rendering, camera: Camera) -> list[dict[str, object]]:
    """The visible planes, each as normal . point + offset = 0 in the optical frame."""
    rows, columns = np.nonzero(rendering.mirror[::2, ::2])
    rows, columns = 2 * rows, 2 * columns
    points = camera.intrinsics.rays(columns, rows) * rendering.true_depth[rows, columns, None]
    normals = rendering.true_normal[rows, columns]
    planes = []
    while len(points):
        normal, offset = normals[0], -float(normals[0] @ points[0])
        planes.append({"normal": normal.tolist(), "offset": offset})
        rest = (np.abs(points @ normal + offset) > 0.003) | (normals @ normal < 0.999)
        points, normals = points[rest], normals[rest]
    return planes
