"""Reading videos: true frame numbers, in both directions, whatever state the file is in."""

import csv
import io
import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hosts import SHARED, needs
from videos import LENGTH, encode, number_on, picture, zero

from siam_plugins import InputError
from siam_plugins.video import Video, reader

ALL = list(range(LENGTH))
PAUSED = [*range(30), *range(70, 130)]


@pytest.fixture
def track(tiny_weights, cli):
    def run(video, status=0):
        flags = ["--box", "20,10,17,40", "--weights", tiny_weights, "--engine", "eager", "--preset", "off"]
        result = cli("track", video, *flags, status=status)
        return [int(row["frame"]) for row in csv.DictReader(io.StringIO(result.stdout))], result.stderr

    return run


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("plain.mp4", {}),
        ("open_gop.mp4", {"x264-params": "open-gop=1:b-adapt=0"}),
        ("paused.mkv", {"times": PAUSED}),
        ("paused.ts", {"times": PAUSED}),
        ("longer_sound.mkv", {"sound": 5}),
        ("no_timestamps.avi", {"x264-params": "b-adapt=0"}),
        ("raw.h264", {}),
        ("old.mpg", {"codec": "mpeg2video", "bf": "2"}),
        ("vp8.webm", {"codec": "libvpx", "deadline": "realtime"}),
    ],
)
def test_an_intact_video_reads_exactly_from_any_frame_in_both_directions(name, how, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_BACKWARD_PIXELS", 20 * picture(0)[..., 0].size)
    video = Video(encode(tmp_path / name, **how))
    assert list(map(number_on, video.frames(70, backward=True))) == ALL[70::-1]
    whole = list(video.frames())
    assert video.count == LENGTH and list(map(number_on, whole)) == ALL
    for start in (1, 29, 30, 31, 61, LENGTH - 1):
        assert np.array_equal(list(video.frames(start)), whole[start:])
        assert np.array_equal(list(video.frames(start, backward=True)), whole[start::-1])
    for start, backward in ((-1, False), (LENGTH, False), (LENGTH, True)):
        with pytest.raises(InputError, match=f"no frame {start}: its {LENGTH} frames"):
            next(video.frames(start, backward))


def test_reading_backwards_holds_few_frames_and_decodes_each_about_once(tmp_path, monkeypatch):
    def counted(self, *arguments):
        for frame in frames(self, *arguments):
            decoded.append(frame.number)
            yield frame

    decoded, frames = [], reader.Decoder.frames
    monkeypatch.setattr(reader.Decoder, "frames", counted)
    monkeypatch.setattr(reader, "_BACKWARD_PIXELS", 30 * picture(0)[..., 0].size)
    backward = Video(encode(tmp_path / "a.mp4", times=range(240))).frames(239, backward=True)
    next(backward)
    decoded.clear()
    assert len(list(backward)) == 239 and 210 <= len(decoded) <= 240


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    ("name", "how", "size"),
    [
        ("packet.mp4", {}, None),
        ("paused.mp4", {"times": PAUSED}, None),
        ("hole.mkv", {}, 8000),
        ("hole.ts", {}, 8000),
        ("hole.flv", {}, 8000),
        ("hole.avi", {"codec": "mpeg4"}, 8000),
    ],
)
def test_frames_keep_their_numbers_across_damage(name, how, size, threads, tmp_path):
    video = Video(zero(encode(tmp_path / name, **how), 35, size), threads)
    frames = list(video.numbered())
    damaged = [frame.number for frame in frames if frame.damaged]
    assert [frame.number for frame in frames] == ALL and video.count == LENGTH and 30 < damaged[0] < 40
    assert [number_on(frame.image) for frame in frames[:30] + frames[75:]] == ALL[:30] + ALL[75:]
    assert [frame.number for frame in video.numbered(80, backward=True)] == ALL[80::-1]
    with pytest.raises(InputError, match=f"damaged at frame {damaged[0]}"):
        list(video.frames())


def test_damage_that_no_timestamp_can_bridge_is_an_error(tmp_path):
    video = Video(zero(encode(tmp_path / "a.avi", **{"x264-params": "b-adapt=0"}), 35))
    with pytest.raises(InputError, match="no timestamps to number the rest"):
        list(video.numbered())


def test_track_reports_a_gap_and_its_video_keeps_the_numbers(tiny_weights, cli, tmp_path):
    source, output = zero(encode(tmp_path / "a.mp4", bf="0"), 44), tmp_path / "out.mp4"
    flags = ["--box", "20,40,17,20", "--weights", tiny_weights, "--engine", "eager", "--preset", "off"]
    result = cli("track", source, *flags, "--video", output, status=1)
    assert [int(line.split(",")[0]) for line in result.stdout.splitlines()[1:]] == ALL[:44] + ALL[45:]
    assert "lost, and have no rows: 44." in result.stderr and Video(output).count == LENGTH


@pytest.mark.parametrize("command", ["evaluate", "train"])
def test_a_damaged_video_is_not_paired_with_labels(command, tiny_weights, cli, tmp_path):
    """The labels are as many as the frames that still decode, so a count alone would not notice."""
    (folder := tmp_path / "data/clip").mkdir(parents=True)
    video = Video(zero(encode(folder / "video.mkv"), 35, 8000))
    quick = {"train": "--epochs 0 --clusters 0 --classifier none", "evaluate": "--engine eager --preset off"}
    left = sum(frame.image is not None for frame in video.numbered())
    for labels, cause in ((left, f"{left} labels, but there are {LENGTH} frames"), (LENGTH, "is damaged at")):
        (folder / "groundtruth.txt").write_text("20,10,17,40\n" * labels)
        flags = ["-o", tmp_path / "out", "--weights", tiny_weights, *quick[command].split()]
        assert cause in cli(command, folder.parent, *flags, status=1 + (command == "train")).output


@pytest.mark.parametrize("suffix", [".mkv", ".avi"])
def test_a_file_that_is_cut_short_says_so(suffix, tmp_path):
    path = encode(tmp_path / f"a{suffix}", bf="0")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cut short"):
        list(Video(path).numbered())


def test_a_file_trimmed_without_encoding_is_intact(track, tmp_path):
    with av.open(str(encode(tmp_path / "a.mp4"))) as whole, av.open(str(tmp_path / "b.mp4"), "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        for packet in filter(lambda each: each.size, whole.demux()):
            shift = int(Fraction(12, 30) / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            cut.mux(packet)
    assert list(map(number_on, Video(tmp_path / "b.mp4").frames())) == ALL[12:]
    assert track(tmp_path / "b.mp4") == (ALL[:-12], "") and Video(tmp_path / "b.mp4").count == LENGTH - 12


def test_16_bit_video_is_stretched_over_the_range_that_it_uses(tmp_path):
    ramp = np.tile(np.repeat(np.arange(64, dtype=np.uint16), 2), (32, 1))
    raws = [7000 + ramp * gain for gain in (4, 8)]
    raws[0][5, 5], raws[0][9, 9] = 0, 65535  # dead pixels
    images = [av.VideoFrame.from_ndarray(raw, "gray16le") for raw in raws]
    dim, bright = Video(encode(tmp_path / "thermal.mkv", "ffv1", images=images, g="1")).frames()
    assert np.allclose(bright[20, :, 0], ramp[0] / 63 * 255, atol=1)
    assert np.allclose(dim[20, :, 2], ramp[0] / 63 * 255 / 2, atol=1)


def test_a_recording_that_changes_size_keeps_one_size(tmp_path):
    def part(width):
        images = [av.VideoFrame.from_ndarray(cv2.resize(picture(n), (width, 64)), "bgr24") for n in range(5)]
        return encode(tmp_path / "part.h264", images=images).read_bytes()

    (path := tmp_path / "call.h264").write_bytes(part(96) + part(192))
    frames = np.array(list(Video(path).frames()))
    assert frames.shape == (10, 64, 96, 3) and list(map(number_on, frames)) == [*range(5)] * 2


def test_a_phone_video_is_turned_upright(tmp_path):
    path = encode(tmp_path / "a.mp4", times=range(2))
    content = bytearray(path.read_bytes())
    at = content.index(b"tkhd") + 44  # its matrix, here a quarter turn clockwise
    content[at : at + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    upright = np.rot90(next(Video(path).frames()), -1)
    (turned := tmp_path / "b.mp4").write_bytes(content)
    assert np.array_equal(next(Video(turned).frames()), upright)


def test_odd_names_and_tags_and_files_that_are_no_videos(tmp_path):
    path = encode(tmp_path / "a.mkv", times=range(3))
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9avf"))
    assert Video(shutil.move(path, tmp_path / "a:b 100%d é.mkv")).count == 3
    for content in (b"", b"no video"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a video"):
            next(Video(path).frames())


@pytest.mark.parametrize(
    ("name", "numbers", "report"),
    [
        ("trimmed.mp4", range(96), ""),
        ("longer_sound.webm", range(120), ""),
        ("hole.mkv", [*range(54), 55, *range(90, 120)], "no rows: 54, 56-89."),
        ("late_hole.mp4", [*range(115), *range(116, 120)], "no rows: 115."),
    ],
)
def test_real_awkward_videos(name, numbers, report, track):
    rows, message = track(needs(SHARED / "data/awkward/videos") / name, status=int(bool(report)))
    assert rows == list(numbers) and report in message and bool(message) == bool(report)


def test_a_real_thermal_video_keeps_its_picture(real):
    frame = next(Video(needs(SHARED / "data/awkward/videos/thermal16.mkv")).frames())[..., 0]
    grey = cv2.cvtColor(real[0][0], cv2.COLOR_BGR2GRAY)
    assert len(np.unique(frame)) > 150 and np.corrcoef(frame.ravel(), grey.ravel())[0, 1] > 0.98
