import gzip
import struct
import tracemalloc
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
import wire
import zstandard
from helpers import iou
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mirror_seg_core import MirrorSegError
from mirror_seg_core.bags.reading import Recording
from mirror_seg_core.geometry.depth import to_metres
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb
from mirror_seg_core.messages.images import image_fields
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.rvl import decode_rvl
from mirror_seg_core.messages.stream import Stream

SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=24)
DEPTHS = arrays(np.uint16, SHAPES, elements=st.integers(0, 65535) | st.just(0))


@given(arrays(np.uint8, SHAPES.map(lambda s: (*s, 3))), st.sampled_from(list(wire.EXACT_COLOUR)))
def test_lossless_colour_comes_back_exactly(rgb, form):
    assert np.array_equal(decode_rgb(wire.message(wire.EXACT_COLOUR[form](rgb))), rgb)


@pytest.mark.parametrize("form", wire.LOSSY_COLOUR)
def test_lossy_colour_keeps_its_channels(form):
    rgb = np.full((16, 16, 3), (200, 110, 30), np.uint8)
    decoded = decode_rgb(wire.message(wire.LOSSY_COLOUR[form](rgb)))
    assert np.abs(decoded.astype(int) - rgb).max() <= 3


@given(DEPTHS, st.sampled_from([form for form in wire.DEPTH if "float" not in form]))
def test_depth_comes_back_exactly(depth, form):
    decoded = decode_distances(wire.message(wire.DEPTH[form](depth)))
    assert decoded.dtype.isnative
    assert np.array_equal(decoded, wire.metres(depth) if "32FC1" in form else depth)


@pytest.mark.parametrize("codec", ["png", "rvl"])
def test_float_compressed_depth_is_inverse_depth(codec):
    depth = np.array([[0.5, 1.0, np.nan, 4.0]], np.float32)
    decoded = decode_distances(wire.message(wire.compressed_depth(depth, codec)))
    np.testing.assert_allclose(decoded, depth, rtol=1e-3)


def test_rvl_against_a_stream_worked_out_by_hand():
    # 1 zero, 2 values; +5 is zigzag 10 (nibbles a, 1); -2 is zigzag 3; then 1 zero, 0 values.
    payload = struct.pack("<III", 4, 1, 0x12A13100)
    assert decode_rvl(np.frombuffer(payload, np.uint8)).tolist() == [[0, 5, 3, 0]]


def decode_damaged(decode, encoded, draw):
    """Changes a few bytes, the length and the stated size. Caps the CPU time and the memory."""
    kind, fields = encoded
    payload = bytearray(fields["data"].tobytes())
    for index in draw.draw(st.lists(st.integers(0, len(payload) - 1), max_size=4)):
        payload[index] = draw.draw(st.integers(0, 255))
    cut = np.frombuffer(payload, np.uint8)[: draw.draw(st.none() | st.integers(0, len(payload)))]
    if kind == wire.IMAGE:
        sizes = st.sampled_from(["width", "height", "step"])
        fields = fields | draw.draw(st.dictionaries(sizes, st.integers(0, 2**32 - 1), max_size=1))
    message, decoded = wire.message((kind, {**fields, "data": cut})), None
    tracemalloc.start()
    with wire.within_caps(), suppress(MirrorSegError):
        decoded = decode(message)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6 + 3 * getattr(decoded, "nbytes", 0)
    return decoded


@given(DEPTHS, st.sampled_from(list(wire.DEPTH)), st.data())
def test_damaged_depth_is_decoded_or_refused_in_little_memory(depth, form, draw):
    decoded = decode_damaged(decode_distances, wire.DEPTH[form](depth), draw)
    assert decoded is None or decoded.ndim == 2


@given(st.sampled_from([*wire.EXACT_COLOUR.values(), *wire.LOSSY_COLOUR.values()]), st.data())
def test_damaged_colour_is_decoded_or_refused_in_little_memory(encode, draw):
    decoded = decode_damaged(decode_rgb, encode(np.full((6, 8, 3), 90, np.uint8)), draw)
    assert decoded is None or (decoded.dtype == np.uint8 and decoded.shape[2:] == (3,))


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_zstd_unpacks_no_more_than_its_image(pack):
    encoded = wire.zstd(wire.raw(SMALL, "16UC1"), lambda data: pack(data + bytes(30_000_000)))
    tracemalloc.start()
    assert np.array_equal(decode_distances(wire.message(encoded)), SMALL)
    kind, fields = wire.raw(SMALL, "16UC1")
    with pytest.raises(MirrorSegError, match="corrupt"):
        decode_distances(wire.message(wire.zstd((kind, fields | {"height": 2 * 10**6}), pack)))
    assert tracemalloc.get_traced_memory()[1] < 5e6
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("encoded", "words"),
    [
        (wire.compressed(b"\0\0\0\1g", "h264"), "H.264 video, which is not supported"),
        (wire.compressed(b"\0\0\0\1@", "bgr8; hevc_nvenc compressed"), "H.265"),
        (wire.compressed(b"qoif", "qoi"), "'qoi', which is not supported"),
        (wire.raw(np.zeros((2, 2), np.uint8), "y210"), "'y210', which is not supported"),
    ],
)
def test_an_unsupported_format_is_named_as_such(encoded, words):
    with pytest.raises(MirrorSegError, match=words):
        decode_rgb(wire.message(encoded))


@given(st.integers(0, 40), st.integers(0, 40), st.binary(max_size=200))
def test_random_rvl_is_decoded_or_refused(columns, rows, body):
    with suppress(MirrorSegError):
        payload = np.frombuffer(struct.pack("<II", columns, rows) + body, np.uint8)
        assert decode_rvl(payload).shape == (rows, columns)


def huge_png(side):
    data = bytearray(wire.png(np.zeros((2, 2), np.uint16)))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return wire.compressed(data, "16UC1; png compressed ")


def edited(encoded, **changes):
    return encoded[0], {**encoded[1], **changes}


SMALL = np.arange(1, 65, dtype=np.uint16).reshape(8, 8)


@pytest.mark.parametrize(
    ("encoded", "words"),
    [
        (wire.raw(np.zeros((8, 8, 3), np.uint8), "rgb8"), "colorizer"),
        (wire.raw(np.zeros((8, 8), np.uint8), "mono8"), "no distances"),
        (wire.LOSSY_COLOUR["jpeg"](np.zeros((8, 8, 3), np.uint8)), "compressedDepth"),
        (edited(wire.raw(SMALL, "16UC1"), height=9), "128 bytes"),
        (edited(wire.raw(SMALL, "16UC1"), step=8), "step 8"),
        (edited(wire.raw(SMALL, "16UC1"), height=9000, width=9000), "limit"),
        (huge_png(6000), "limit"),
        (huge_png(60000), "limit"),
        (wire.compressed(b"short", "16UC1; compressedDepth"), "corrupt"),
        (
            wire.compressed(bytes(12) + wire.rvl(SMALL)[:-8], "16UC1; compressedDepth rvl"),
            "corrupt",
        ),
    ],
)
def test_bad_depth_names_its_cause(encoded, words):
    with pytest.raises(MirrorSegError, match=words):
        decode_distances(wire.message(encoded))


def test_a_cut_off_jpeg_is_refused():
    rgb = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    encoded = wire.LOSSY_COLOUR["jpeg"](rgb)
    with pytest.raises(MirrorSegError, match="corrupt"):
        decode_rgb(wire.message(edited(encoded, data=encoded[1]["data"][:-900])))


def test_spot_bags_agree_across_transports(data):
    found = {}
    for path in (data / "spot_bags").glob("*.bag"):
        topics = Recording(path).survey().items()
        found |= {name: topic.messages()[0] for name, topic in topics if topic.samples}
    depth, colour = "/spot/depth/frontleft/image", "/spot/camera/hand_color/image"
    for transport in ("compressed", "compressedDepth"):
        assert np.array_equal(
            decode_distances(found[f"{depth}/{transport}"]), decode_distances(found[depth])
        )
    jpeg, raw = decode_rgb(found[f"{colour}/compressed"]).astype(int), decode_rgb(found[colour])
    assert np.abs(jpeg - raw).mean() < min(8, np.abs(jpeg[..., ::-1] - raw).mean())


def test_outputs_are_unpadded_and_little_endian():
    fields = image_fields(SMALL.astype(">u2")[:, :3])
    assert (fields["step"], fields["is_bigendian"], fields["encoding"]) == (6, 0, "16UC1")
    assert fields["data"][:8].tolist() == [1, 0, 2, 0, 3, 0, 9, 0]


def process(segmenter, colour, depth):
    return Stream(segmenter).process(Capture(wire.message(colour), wire.message(depth)))


@pytest.fixture(scope="module")
def frame(segmenter, mirror_frames):
    """The plainest mirror. The mask of a doubtful one swings with any change of the pixels."""
    return max(mirror_frames, key=lambda f: iou(segmenter(f.rgb, f.depth).mask, f.truth))


def test_every_form_gives_the_clean_mask(segmenter, frame):
    clean = segmenter(frame.rgb, frame.depth).mask
    pairs = [
        (colour, wire.DEPTH["16UC1"]) for colour in (wire.EXACT_COLOUR | wire.LOSSY_COLOUR).values()
    ]
    pairs += [(wire.EXACT_COLOUR["rgb8"], depth) for depth in wire.DEPTH.values()]
    for colour, depth in pairs:
        result = process(segmenter, colour(frame.rgb), depth(frame.depth)).result
        assert iou(result.mask, clean) > 0.9
        assert np.allclose(
            to_metres(result.filtered_depth), wire.metres(frame.depth) * ~result.mask, 2e-3
        )


@pytest.mark.parametrize(
    ("colour_size", "depth_size"), [((4096, 3072), (320, 240)), ((320, 240), (2048, 1536))]
)
def test_depth_at_another_scale(segmenter, frame, colour_size, depth_size):
    depth = cv2.resize(frame.depth, depth_size, interpolation=cv2.INTER_NEAREST)
    mask = segmenter(cv2.resize(frame.rgb, colour_size), depth).mask
    assert mask.shape == depth.shape
    assert (
        iou(cv2.resize(mask.view(np.uint8), (608, 456)), segmenter(frame.rgb, frame.depth).mask)
        > 0.85
    )
