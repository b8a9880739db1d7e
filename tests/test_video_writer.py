"""The videos that we write: whole, at the right rate, and playable in a browser."""

import base64
import json
import os
import re
import shutil
import subprocess
import threading
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
from videos import encode

from siam_plugins.video import Video, VideoWriter

COLOUR, EDGE = (40, 160, 220), 255
FAST = Fraction(200, 3)


def odd_frame():
    frame = np.full((239, 359, 3), COLOUR, np.uint8)
    frame[-1], frame[:, -1] = EDGE, EDGE
    return frame


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi", ".webm"])
def test_no_pixel_or_frame_is_lost_at_an_odd_size_and_rate(suffix, tmp_path):
    with closing(VideoWriter(path := tmp_path / f"a{suffix}", 66.66666666666667)) as writer:
        for _ in range(20):
            writer.write(odd_frame())
    frames = np.array(list(Video(path).frames()))
    assert frames.shape == (20, 240, 360, 3) and Video(path).rate == pytest.approx(FAST, rel=1e-3)
    assert np.allclose(frames[:, 100, 100], COLOUR, atol=4)
    assert frames[:, 238, :359].mean() > 235 and frames[:, :239, 358].mean() > 235


PAGE = """<video muted autoplay src="data:video/%s;base64,%s"></video><script>
const video = document.querySelector("video");
video.onerror = () => console.log("RESULT " + JSON.stringify({error: video.error.code}));
video.onended = () => {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
  canvas.drawImage(video, 0, 0);
  console.log("RESULT " + JSON.stringify({
    size: [video.videoWidth, video.videoHeight], seconds: video.currentTime,
    frames: video.getVideoPlaybackQuality().totalVideoFrames,
    rgb: [...canvas.getImageData(350, 5, 1, 1).data],
  }));
};
</script>"""


@pytest.mark.parametrize("suffix", ["mp4", "webm"])
def test_a_tracked_video_plays_in_chromium(suffix, tiny_weights, cli, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    images = [av.VideoFrame.from_ndarray(odd_frame(), "bgr24").reformat(format="bgr0") for _ in range(20)]
    source, output = encode(tmp_path / "in.avi", "ffv1", rate=FAST, images=images), tmp_path / f"out.{suffix}"
    flags = ["--weights", tiny_weights, "--engine", "eager", "--preset", "off"]
    cli("track", source, "--box", "100,150,30,30", "--video", output, *flags)
    (page := tmp_path / "page.html").write_text(
        PAGE % (suffix, base64.b64encode(output.read_bytes()).decode())
    )
    switches = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --enable-logging=stderr"
    )
    root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [chromium, *switches.split(), *root, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    played = console_result([*command, "--host-resolver-rules=MAP * ~NOTFOUND"])
    assert played.get("size") == [360, 240] and played["frames"] == 20, played
    assert played["seconds"] == pytest.approx(0.3, abs=0.02)
    assert np.allclose(played["rgb"][2::-1], COLOUR, atol=6)


def console_result(command):
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as browser:
        watchdog = threading.Timer(60, browser.terminate)
        watchdog.start()
        try:
            found = (re.search(r"RESULT (\{.*\})", line) for line in browser.stderr)
            return next((json.loads(match[1]) for match in found if match), {"error": "no answer"})
        finally:
            watchdog.cancel()
            browser.terminate()
